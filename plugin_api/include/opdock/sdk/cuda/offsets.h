// Checks offsets on the device.
#pragma once

#include <opdock/sdk/cuda/fault.h>
#include <opdock/sdk/cuda/launch.h>
#include <opdock/sdk/offsets.h>

OPDOCK_SDK_BEGIN

// A template only so that several sources may define it.
template <class Flag>
__global__ void find_bad_offsets(Offsets offsets, Flag* bad, opdock_fault* record) {
  Fault fault;
  for (int64_t index = thread_in_grid(); index <= offsets.runs; index += threads_in_grid()) {
    if (offsets.check(index, fault)) continue;
    raise(record, fault);
    atomicExch(bad, Flag{1});
  }
}

/// Queues the check. It sets `bad`, which must be clear, if later kernels cannot trust the offsets.
inline void check_offsets(const Call& call, const Offsets& offsets, unsigned* bad) {
  if (offsets) launch<find_bad_offsets<unsigned>>(call, striding_grid(offsets.runs + 1), offsets, bad, call.fault());
}

OPDOCK_SDK_END
