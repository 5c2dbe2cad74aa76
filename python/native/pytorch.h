// PyTorch, as far as a call needs it. All of it is reached through Python, so that nothing links it.
#pragma once

#include <opdock/tensor.h>

#include "gil.h"

namespace opdock::python {

class PyTorch {
 public:
  /// It is never destroyed, since the interpreter may have ended by then.
  static const PyTorch& get() {
    static const PyTorch* torch = nullptr;  // The GIL guards it. A lock could be held while an import lets go of that.
    return *(torch ? torch : torch = new PyTorch);
  }

  /// Whether no transform, tracer or dispatch mode has to see a call.
  bool is_unwatched() const {
    return !holds(call(transforms_are_active_)) && PyLong_AsLong(call(dispatch_modes_).ptr()) == 0 &&
           call(jit_trace_).is_none() && PyLong_AsLong(read(forward_mode_, current_level_).ptr()) < 0 &&
           !(holds(call(has_function_mode_)) && holds(call(includes_key_, pre_dispatch_key_)));
  }
  bool records_gradients() const { return holds(call(is_grad_enabled_)); }
  int threads() const { return static_cast<int>(PyLong_AsLong(call(thread_count_).ptr())); }

  /// Transforms and autograd make tensors of the usual class that have no memory.
  bool has_memory(nb::handle tensor) const {
    return (tensor.type().is(tensor_type_) || tensor.type().is(parameter_type_)) && holds(call(has_storage_, tensor)) &&
           !holds(ask(tensor, is_zeros_)) && !holds(call(is_functional_, tensor));
  }
  bool is_on_cpu(nb::handle tensor) const { return holds(read(tensor, is_cpu_)); }
  bool is_on_gpu(nb::handle tensor) const { return holds(read(tensor, is_cuda_)); }
  bool requires_gradient(nb::handle tensor) const { return holds(read(tensor, requires_grad_)); }
  nb::tuple shape_of(nb::handle tensor) const { return nb::borrow<nb::tuple>(read(tensor, shape_)); }
  void* address_of(nb::handle tensor) const { return PyLong_AsVoidPtr(ask(tensor, data_ptr_).ptr()); }

  std::optional<DType> dtype_of(nb::handle tensor) const {
    const nb::object dtype = read(tensor, dtype_);
    const auto* const known = std::ranges::find(dtypes_, dtype.ptr(), &nb::handle::ptr);
    return known == std::end(dtypes_) ? std::nullopt : std::optional(kDTypes[known - dtypes_]);
  }

  /// Row-major, and with its sign in its elements.
  nb::object dense(nb::handle tensor) const {
    return ask(holds(ask(tensor, is_neg_)) ? call_python(attribute_of(tensor, "resolve_neg")) : nb::borrow(tensor),
               contiguous_);
  }

  /// A tensor of that type on the CPU, which has the memory of one element. empty_like() is quicker than `empty`.
  nb::object pattern_for(const TensorType& type) const {
    nb::list shape;
    for (const int64_t extent : type.shape) shape.append(extent);
    const nb::object dtype = dtypes_[std::ranges::find(kDTypes, type.dtype) - kDTypes];
    return module_.attr("empty")(nb::tuple(), nb::arg("dtype") = dtype, nb::arg("device") = "cpu")
        .attr("expand")(nb::tuple(shape));
  }
  nb::object empty_like(nb::handle pattern) const { return call(empty_like_, pattern); }

  nb::object new_empty(nb::handle like, nb::handle shape) const { return ask(like, new_empty_, shape); }

  double number_in(nb::handle tensor) const { return PyFloat_AsDouble(ask(tensor, item_).ptr()); }
  /// The same elements, which autograd does not know for those of `tensor`.
  nb::object alias_of(nb::handle tensor) const { return read(tensor, data_); }

 private:
  PyTorch() {
    for (size_t at = 0; at < std::size(kDTypes); ++at)
      dtypes_[at] = module_.attr(std::string(name_of(kDTypes[at])).c_str());
  }

  static nb::object interned(const char* text) { return nb::steal(PyUnicode_InternFromString(text)); }
  static bool holds(const nb::object& answer) { return answer.ptr() == Py_True; }
  static nb::object read(nb::handle object, nb::handle name) {
    return result_of([&] { return PyObject_GetAttr(object.ptr(), name.ptr()); });
  }
  static nb::object ask(nb::handle object, nb::handle method, nb::handle argument = {}) {
    return result_of([&] { return PyObject_CallMethodObjArgs(object.ptr(), method.ptr(), argument.ptr(), nullptr); });
  }
  static nb::object call(nb::handle function, nb::handle argument = {}) {
    return result_of([&] { return PyObject_CallFunctionObjArgs(function.ptr(), argument.ptr(), nullptr); });
  }

  nb::module_ module_ = nb::module_::import_("torch");
  nb::object tensor_type_ = module_.attr("Tensor");
  nb::object parameter_type_ = module_.attr("nn").attr("Parameter");
  nb::object empty_like_ = module_.attr("empty_like");
  nb::object is_functional_ = module_.attr("_is_functional_tensor");
  nb::object is_grad_enabled_ = module_.attr("is_grad_enabled");
  nb::object thread_count_ = module_.attr("get_num_threads");
  nb::object forward_mode_ = nb::module_::import_("torch.autograd.forward_ad");
  nb::object dispatch_modes_ = module_.attr("_C").attr("_len_torch_dispatch_stack");
  nb::object has_function_mode_ = module_.attr("_C").attr("_is_torch_function_mode_enabled");
  nb::object includes_key_ = module_.attr("_C").attr("_dispatch_tls_is_dispatch_key_included");
  nb::object pre_dispatch_key_ = module_.attr("_C").attr("DispatchKey").attr("PreDispatch");
  nb::object has_storage_ = module_.attr("_C").attr("_has_storage");
  nb::object jit_trace_ = module_.attr("_C").attr("_get_tracing_state");
  nb::object transforms_are_active_ = module_.attr("_C").attr("_are_functorch_transforms_active");
  nb::object dtypes_[std::size(kDTypes)];
  nb::object contiguous_ = interned("contiguous");
  nb::object current_level_ = interned("_current_level");
  nb::object data_ = interned("data");
  nb::object data_ptr_ = interned("data_ptr");
  nb::object dtype_ = interned("dtype");
  nb::object is_cpu_ = interned("is_cpu");
  nb::object is_cuda_ = interned("is_cuda");
  nb::object is_neg_ = interned("is_neg");
  nb::object is_zeros_ = interned("_is_zerotensor");
  nb::object item_ = interned("item");
  nb::object new_empty_ = interned("new_empty");
  nb::object requires_grad_ = interned("requires_grad");
  nb::object shape_ = interned("shape");
};

}  // namespace opdock::python
