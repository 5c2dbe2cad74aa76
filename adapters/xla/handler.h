// XLA's foreign function interface: one handler for every op, on the CPU and on CUDA. The Python module links it, so
// that a compiled function runs the very version that Python traced.
//
// A call has these attributes, all of them text:
//   op          A name that was offered, such as "huber_loss 1.1.0 #0".
//   order       How many gradient ops away from that op the call is.
//   inputs      The ports of the operands, with spaces between.
//   outputs     The ports of the results. On a GPU, one more result, of bytes, is the workspace.
//   attributes  As attributes_from_json takes them.
//   device      "cpu" or "cuda".
// A result needs only the size of its output, so a JAX without int64 may declare pairs of int32.
#pragma once

#include <opdock/op.h>

#include <memory>
#include <string>

namespace opdock::xla {

/// Compiled functions can call the op until the result is dropped. Its name is "OP VERSION #NUMBER".
struct Offer {
  std::string name;
  std::shared_ptr<void> lasting;
};
Offer offer(const Op& op);

/// The address of the XLA_FFI_Handler.
void* handler();

}  // namespace opdock::xla
