// One float16 or bfloat16 to and from float. Narrowing rounds to nearest, ties to even.
#pragma once

#include <opdock/sdk/portable.h>

#include <cstdint>
#include <cstring>

namespace opdock::sdk {

// std::bit_cast is not available to device code.
template <class To, class From>
OPDOCK_INLINE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

OPDOCK_INLINE float from_bfloat16(uint16_t bits) { return same_bits<float>(uint32_t{bits} << 16); }

OPDOCK_INLINE uint16_t to_bfloat16(float value) {
  const auto bits = same_bits<uint32_t>(value);
  const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  return static_cast<uint16_t>((is_nan ? bits | 0x00400000U : bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}

OPDOCK_INLINE float from_float16(uint16_t bits) {
#if defined(__CUDA_ARCH__)
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#else
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t size = bits & 0x7FFFU;
  if (size < 0x0400U) return same_bits<float>(sign | same_bits<uint32_t>(static_cast<float>(size) * 0x1p-24F));
  const uint32_t rebias = size >= 0x7C00U ? 255 - 31 : 127 - 15;
  return same_bits<float>(sign | ((size << 13) + (rebias << 23)));
#endif
}

OPDOCK_INLINE uint16_t to_float16(float value) {
#if defined(__CUDA_ARCH__)
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const uint32_t sign = (same_bits<uint32_t>(value) >> 16) & 0x8000U;
  const uint32_t size = same_bits<uint32_t>(value) & 0x7FFFFFFFU;
  uint32_t narrowed = 0;
  if (size >= same_bits<uint32_t>(0x1p16F)) {
    narrowed = size > 0x7F800000U ? 0x7E00U : 0x7C00U;
  } else if (size < same_bits<uint32_t>(0x1p-14F)) {
    // Floats next to 0.5 are spaced as subnormal halves are, so this addition does the rounding.
    narrowed = same_bits<uint32_t>(same_bits<float>(size) + 0.5F) - same_bits<uint32_t>(0.5F);
  } else {
    narrowed = (size - ((127U - 15U) << 23) + 0xFFFU + ((size >> 13) & 1U)) >> 13;
  }
  return static_cast<uint16_t>(sign | narrowed);
#endif
}

}  // namespace opdock::sdk
