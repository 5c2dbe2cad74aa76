#include <opdock/device.h>

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"
#include "core/wording.h"

namespace opdock {
namespace {

Isa machine_isa() {
#if defined(__x86_64__)
  // Every processor with these has F16C too, which clang cannot ask about.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi") ||
      !__builtin_cpu_supports("bmi2")) {
    return Isa::baseline;
  }
  const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return wide ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

Isa environment_cap() {
  const char* cap = std::getenv("OPDOCK_ISA");
  if (!cap || *cap == '\0') return Isa::avx512;
  for (const Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    if (name_of(isa) == cap) return isa;
  }
  fail("OPDOCK_ISA is {}; it must be baseline, avx2 or avx512", in_quotes(cap));
}

}  // namespace

std::string_view name_of(Isa isa) {
  constexpr std::string_view kNames[] = {"baseline", "avx2", "avx512"};
  return kNames[static_cast<int>(isa)];
}

Isa best_isa() {
  static const Isa best = std::min(machine_isa(), environment_cap());
  return best;
}

}  // namespace opdock
