#include "core/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "core/fail.h"

namespace opdock {
namespace {

constexpr size_t kPieceBytes = 65536;

void require_within(size_t limit, uint64_t bytes) {
  if (bytes > limit) fail(ErrorKind::limit, "it is larger than the limit of {}", text_of_bytes(limit));
}

}  // namespace

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::open(const std::filesystem::path& path, int flags) {
  File file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | flags));
  if (file.descriptor() < 0) fail_in_system("cannot open it");
  if (S_ISDIR(file.status().st_mode)) fail(ErrorKind::bad_file, "it is a folder, not a file");
  return file;
}

struct stat File::status() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) fail_in_system("cannot examine it");
  return status;
}

uint64_t File::size() const {
  const struct stat found = status();
  if (!S_ISREG(found.st_mode)) fail("it is not a regular file");
  return found.st_size;
}

void File::read_at(uint64_t offset, void* to, size_t bytes) const {
  for (size_t done = 0; done < bytes;) {
    const auto from = static_cast<off_t>(offset + done);
    const ssize_t got = TEMP_FAILURE_RETRY(pread(descriptor_, static_cast<char*>(to) + done, bytes - done, from));
    if (got < 0) fail_in_system("cannot read it");
    if (got == 0) fail("it is cut short: it ends before byte {}", offset + bytes);
    done += got;
  }
}

void File::for_each_piece(size_t limit, const std::function<void(std::string_view)>& visit) const {
  require_within(limit, status().st_size);
  std::array<char, kPieceBytes> piece;
  size_t total = 0;
  while (const ssize_t got = TEMP_FAILURE_RETRY(read(descriptor_, piece.data(), piece.size()))) {
    if (got < 0) fail_in_system("cannot read it");
    require_within(limit, total += got);
    visit({piece.data(), static_cast<size_t>(got)});
  }
}

std::string File::read_all(size_t limit) const {
  const size_t expected = status().st_size;
  require_within(limit, expected);
  std::string text;
  text.reserve(expected > 0 ? expected : kPieceBytes);  // A pipe's text then doubles up to the limit, and not past it.
  for_each_piece(limit, [&](std::string_view piece) { text += piece; });
  return text;
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t put = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (put < 0) fail_in_system("cannot write it");
    bytes.remove_prefix(put);
  }
}

std::string text_of_bytes(uint64_t bytes) {
  auto size = static_cast<double>(bytes);
  for (const char* unit : {"bytes", "KiB", "MiB", "GiB"}) {
    if (size < 1024) return fmt::format("{:.4g} {}", size, unit);
    size /= 1024;
  }
  return fmt::format("{:.4g} TiB", size);
}

}  // namespace opdock
