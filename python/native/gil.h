// While the interpreter ends, it unwinds any daemon thread that asks for the GIL. Unwinding through nanobind or a
// destructor aborts the process, so such a thread is stopped for good instead, as Python 3.14 does by itself.
#pragma once

#include <cxxabi.h>
#include <unistd.h>

#include "bindings.h"

namespace opdock::python {

/// For a body that takes the GIL, or runs Python code, which lets go of it now and then. The body must hold no
/// nb::object, since the unwinding would release that without the GIL.
template <class Body>
decltype(auto) halting_at_exit(const Body& body) {
  try {
    return body();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

/// For a body that is one call of Python's C API, and returns a new reference.
template <class Body>
nb::object result_of(const Body& body) {
  PyObject* const result = halting_at_exit(body);
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

inline nb::object attribute_of(nb::handle object, const char* name) {
  return result_of([&] { return PyObject_GetAttrString(object.ptr(), name); });
}

template <class... Arguments>
nb::object call_python(nb::handle function, const Arguments&... arguments) {
  const nb::tuple given = nb::make_tuple(arguments...);
  return result_of([&] { return PyObject_CallObject(function.ptr(), given.ptr()); });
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

using Unlocked = nb::call_guard<WithoutGil>;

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
