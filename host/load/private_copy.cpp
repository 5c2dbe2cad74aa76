#include "load/private_copy.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "core/fail.h"

namespace opdock {

PrivateCopy::PrivateCopy(const File& source, size_t limit, const std::filesystem::path& name) {
  constexpr size_t kLongestName = 200;
  const std::string label = ("opdock:" + name.filename().string()).substr(0, kLongestName);
  file_ = File(memfd_create(label.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (file_.descriptor() < 0) fail_in_system("cannot make a private copy");
  source.for_each_piece(limit,
                        [&](std::string_view piece) { within("its private copy", [&] { file_.write(piece); }); });
  if (fcntl(file_.descriptor(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_SEAL) != 0)
    fail_in_system("cannot seal its private copy");

  size_ = file_.size();
  if (size_ == 0) return;
  void* const start = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file_.descriptor(), 0);
  if (start == MAP_FAILED) fail_in_system("cannot map its private copy");
  mapping_.reset(static_cast<char*>(start), [size = size_](char* mapped) { munmap(mapped, size); });
}

}  // namespace opdock
