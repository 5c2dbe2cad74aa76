// Element types, and sets of them.
#pragma once

#include <opdock/plugin.h>
#include <opdock/sdk/portable.h>

#include <cstdint>
#include <type_traits>

namespace opdock::sdk {

enum class DType : opdock_dtype {
  float32 = OPDOCK_FLOAT32,
  float64 = OPDOCK_FLOAT64,
  float16 = OPDOCK_FLOAT16,
  bfloat16 = OPDOCK_BFLOAT16,
  int32 = OPDOCK_INT32,
  int64 = OPDOCK_INT64,
  boolean = OPDOCK_BOOL,
};

using DTypeSet = uint64_t;

template <class... D>
constexpr DTypeSet dtype_set(D... dtypes) {
  return (OPDOCK_DTYPE_BIT(static_cast<opdock_dtype>(dtypes)) | ...);
}

inline constexpr DTypeSet kHalves = dtype_set(DType::float16, DType::bfloat16);
inline constexpr DTypeSet kFullFloats = dtype_set(DType::float32, DType::float64);
inline constexpr DTypeSet kFloats = kHalves | kFullFloats;
inline constexpr DTypeSet kIntegers = dtype_set(DType::int32, DType::int64);
inline constexpr DTypeSet kBools = dtype_set(DType::boolean);

template <class T>
inline constexpr DType kDTypeOf = std::is_same_v<T, double> ? DType::float64 : DType::float32;

/// The dtypes whose arithmetic is done in T.
template <class T>
inline constexpr DTypeSet kComputedIn = dtype_set(kDTypeOf<T>) | (std::is_same_v<T, float> ? kHalves : 0);

/// The dtype that arithmetic on `stored` is done in, and that its losses have.
constexpr DType computed_as(DType stored) { return stored == DType::float64 ? DType::float64 : DType::float32; }

constexpr const char* name_of(DType dtype) {
  switch (dtype) {
    case DType::float32: return "float32";
    case DType::float64: return "float64";
    case DType::float16: return "float16";
    case DType::bfloat16: return "bfloat16";
    case DType::int32: return "int32";
    case DType::int64: return "int64";
    case DType::boolean: return "bool";
  }
  return "an unknown dtype";
}

}  // namespace opdock::sdk
