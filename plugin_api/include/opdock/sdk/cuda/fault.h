// Reports bad data from device code.
#pragma once

#include <opdock/sdk/kernel.h>

OPDOCK_SDK_BEGIN

/// Puts `fault` in the call's status record, unless that holds one at a lower position.
__device__ inline void raise(opdock_fault* record, Fault fault) {
  volatile opdock_fault& held = *record;
  const auto loses = [&] {
    return held.raised != 0 &&
           (held.position == fault.position ? held.input <= fault.input : held.position < fault.position);
  };
  // When every label is bad, most threads leave here rather than queue for the lock.
  while (held.raised == 0 || held.position >= fault.position) {
    if (atomicCAS(&record->lock, 0U, 1U) != 0) continue;
    __threadfence();
    if (!loses()) {
      held.input = fault.input;
      held.position = fault.position;
      held.value = fault.value;
      held.limit = fault.limit;
      held.rule = fault.rule;
      __threadfence();
      held.raised = 1;
    }
    __threadfence();
    atomicExch(&record->lock, 0U);
    return;
  }
}

OPDOCK_SDK_END
