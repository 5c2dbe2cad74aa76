#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "core/backend.h"
#include "core/element_types.h"
#include "core/fail.h"
#include "core/file.h"

namespace opdock {
namespace {

// Large tensors ask for large pages, which spare scattered reads most of their misses in the TLB.
constexpr size_t kLargePage = size_t{2} << 20;
constexpr size_t kLargeTensor = 2 * kLargePage;

class CpuQueue final : public Queue {
 public:
  void* stream() const override { return nullptr; }
  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void zero(void* to, size_t bytes) override {
    if (bytes > 0) std::memset(to, 0, bytes);
  }
  void add(DType dtype, const void* a, const void* b, void* sum, int64_t count) override {
    with_element_type(dtype, [&]<class T>(T /*type*/) {
      array_view(static_cast<T*>(sum), count) =
          array_view(static_cast<const T*>(a), count) + array_view(static_cast<const T*>(b), count);
    });
  }
  void wait() override {}
  std::function<void()> record(const std::function<void()>& work) override { return work; }
};

class CpuBackend final : public Backend {
 public:
  std::string why_unavailable(int /*index*/) const override { return {}; }
  Selection select(int /*index*/) const override { return {}; }
  void restore(const Selection& /*outer*/) const noexcept override {}

  std::shared_ptr<void> allocate(size_t bytes) const override {
    void* memory = nullptr;
    if (posix_memalign(&memory, bytes >= kLargeTensor ? kLargePage : kAlignment, std::max<size_t>(bytes, 1)) != 0) {
      fail(ErrorKind::out_of_memory, "out of memory: cannot allocate {}", text_of_bytes(bytes));
    }
    if (bytes >= kLargeTensor) madvise(memory, bytes / kLargePage * kLargePage, MADV_HUGEPAGE);
    return {memory, std::free};
  }

  std::shared_ptr<void> allocate_pinned(size_t bytes) const override { return allocate(bytes); }
  std::unique_ptr<Queue> make_queue() const override { return std::make_unique<CpuQueue>(); }
  std::unique_ptr<Queue> borrow_queue(void* /*stream*/) const override { return make_queue(); }
};

}  // namespace

const Backend& cpu_backend() {
  static constexpr CpuBackend backend;
  return backend;
}

}  // namespace opdock
