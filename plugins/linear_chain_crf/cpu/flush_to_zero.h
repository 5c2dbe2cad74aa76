// Subnormal numbers can cost a hundred cycles each, and the scaled method's guard shows that it does not need them.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace crf {

/// While it lives, this thread treats them as zero.
class FlushToZero {
 public:
  FlushToZero() : outer_(mode()) { set_mode(outer_ | kFlush); }
  FlushToZero(const FlushToZero&) = delete;
  FlushToZero& operator=(const FlushToZero&) = delete;
  ~FlushToZero() { set_mode(outer_); }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlush = 0x8040;  // FTZ and DAZ
  static uint64_t mode() { return _mm_getcsr(); }
  static void set_mode(uint64_t mode) { _mm_setcsr(mode); }
#else
  static constexpr uint64_t kFlush = 1 << 24;  // FZ
  static uint64_t mode() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#endif

  uint64_t outer_;
};

}  // namespace crf
