#include <opdock/sdk/cpu/convert.h>

#include "mixture.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class Smooth {
 public:
  Smooth(const Call& call, Arena& arena)
      : call_(call),
        mixture_(call),
        parts_(arena.take<T>(call.input("PriorDist") ? mixture_.classes + kBlockSize + kLanes<T> : 0)) {}

  void run() const {
    // The prior is repeated past its end, so that a block which starts at any class reads it in one run.
    for (int64_t at = 0; mixture_.prior && at < mixture_.classes + kBlockSize + kLanes<T>; ++at) {
      parts_[at] = at < mixture_.classes ? mixture_.epsilon * mixture_.prior[at] : parts_[at - mixture_.classes];
    }
    call_.parallel_for(ceil_div(mixture_.size, kTaskSize), [this](int64_t task, int) {
      const int64_t end = lesser((task + 1) * kTaskSize, mixture_.size);
      for (int64_t first = task * kTaskSize; first < end; first += kBlockSize)
        mix_block(first, lesser(kBlockSize, end - first));
    });
  }

 private:
  static constexpr int64_t kTaskSize = 65536;  // about 10 us of work, which pays for waking a thread
  static constexpr int64_t kBlockSize = 512;   // a widened copy stays in L1

  void mix_block(int64_t first, int64_t count) const {
    using R = Real<T>;
    const Mixture<T> mixture = mixture_;
    HWY_ALIGN T buffer[kBlockSize];
    const T* const from = readable(mixture.from, first, count, buffer);
    T* const to = writable(mixture.to, first, buffer);
    const T* const parts = mixture.prior ? parts_ + first % mixture.classes : nullptr;
    for (int64_t at = 0; at < count; at += kLanes<T>) {
      const R part = parts ? R::of(load(parts + at)) : R(mixture.even_part);
      store_up_to(mixture.mix(R::of(load_up_to(from + at, count - at, T{0})), part).raw, count - at, to + at);
    }
    commit(to, mixture.to, first, count);
  }

  const Call& call_;
  Mixture<T> mixture_;
  T* parts_;
};

const Registration kSmooth(kernels<Smooth>("label_smooth"), gradient_kernels<Smooth>("label_smooth"));

OPDOCK_KERNELS_END
