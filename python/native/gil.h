// While the interpreter ends, it unwinds any daemon thread that asks for the GIL. Unwinding through nanobind or a
// destructor aborts the process, so such a thread is stopped for good instead, as Python 3.14 does by itself.
#pragma once

#include <cxxabi.h>
#include <unistd.h>

#include "bindings.h"

namespace opdock::python {

/// For a body that takes the GIL, or runs Python code, which lets go of it now and then.
template <class Body>
decltype(auto) halting_at_exit(const Body& body) {
  try {
    return body();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    halting_at_exit([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = halting_at_exit(PyGILState_Ensure);
};

}  // namespace opdock::python
