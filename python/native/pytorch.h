// PyTorch, as far as a call needs it. All of it is reached through Python, so that nothing links it.
#pragma once

#include <opdock/tensor.h>

#include "per_port.h"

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
           call(jit_trace_).is_none() && forward_mode_level() < 0 &&
           !(holds(call(has_function_mode_)) && holds(call(includes_key_, pre_dispatch_key_)));
  }
  bool records_gradients() const { return holds(call(is_grad_enabled_)); }
  int threads() const { return static_cast<int>(PyLong_AsLong(call(thread_count_).ptr())); }

  /// Transforms and autograd make tensors of the usual class that have no memory.
  bool has_memory(nb::handle tensor) const {
    return (tensor.type().is(tensor_type_) || tensor.type().is(parameter_type_)) && holds(call(has_storage_, tensor)) &&
           !holds(call(is_zeros_, tensor)) && !holds(call(is_functional_, tensor));
  }
  bool is_on_cpu(nb::handle tensor) const { return holds(is_cpu_(tensor)); }
  bool is_on_gpu(nb::handle tensor) const { return holds(is_cuda_(tensor)); }
  bool requires_gradient(nb::handle tensor) const { return holds(requires_grad_(tensor)); }
  PerPort<int64_t> shape_of(nb::handle tensor) const {
    PerPort<int64_t> shape;
    for (const nb::handle extent : nb::borrow<nb::tuple>(shape_(tensor)))
      shape.push_back(PyLong_AsLongLong(extent.ptr()));
    return shape;
  }
  void* address_of(nb::handle tensor) const { return PyLong_AsVoidPtr(call(data_ptr_, tensor).ptr()); }

  std::optional<DType> dtype_of(nb::handle tensor) const {
    const nb::object dtype = dtype_(tensor);
    const auto* const known = std::ranges::find(dtypes_, dtype.ptr(), &nb::handle::ptr);
    return known == std::end(dtypes_) ? std::nullopt : std::optional(kDTypes[known - dtypes_]);
  }

  /// Row-major, and with its sign in its elements.
  nb::object dense(nb::handle tensor) const {
    return call(contiguous_, holds(call(is_neg_, tensor)) ? call(resolve_neg_, tensor) : nb::borrow(tensor));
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

  /// For the few types that parameters have, since it keeps a pattern for each.
  nb::object empty(DType dtype, std::span<const int64_t> shape) const {
    for (const auto& [type, pattern] : patterns_) {
      if (type.dtype == dtype && std::ranges::equal(type.shape, shape)) return empty_like(pattern);
    }
    TensorType type{dtype, {shape.begin(), shape.end()}};
    const nb::object pattern = pattern_for(type);
    if (patterns_.size() < kKeptPatterns) patterns_.emplace_back(std::move(type), pattern);
    return empty_like(pattern);
  }

  double number_in(nb::handle tensor) const { return PyFloat_AsDouble(call(item_, tensor).ptr()); }
  /// The same elements, which autograd does not know for those of `tensor`.
  nb::object alias_of(nb::handle tensor) const { return data_(tensor); }

 private:
  static constexpr size_t kKeptPatterns = 64;

  PyTorch() {
    for (size_t at = 0; at < std::size(kDTypes); ++at)
      dtypes_[at] = module_.attr(std::string(name_of(kDTypes[at])).c_str());
  }

  // A tensor's methods and properties are looked up once, since a lookup takes as long as most of them do.
  struct Property {
    nb::object descriptor;
    descrgetfunc get = reinterpret_cast<descrgetfunc>(PyType_GetSlot(Py_TYPE(descriptor.ptr()), Py_tp_descr_get));

    nb::object operator()(nb::handle tensor) const {
      return result_of([&] { return get(descriptor.ptr(), tensor.ptr(), nullptr); });
    }
  };

  static bool holds(const nb::object& answer) { return answer.ptr() == Py_True; }
  static nb::object call(nb::handle function, nb::handle argument = {}) {
    PyObject* const given = argument.ptr();
    return result_of([&] { return PyObject_Vectorcall(function.ptr(), &given, given ? 1 : 0, nullptr); });
  }
  long forward_mode_level() const {
    return PyLong_AsLong(result_of([&] { return PyObject_GetAttr(forward_mode_.ptr(), current_level_.ptr()); }).ptr());
  }

  nb::module_ module_ = nb::module_::import_("torch");
  nb::object tensor_type_ = module_.attr("Tensor");
  nb::object tensor_base_ = module_.attr("_C").attr("TensorBase");  // Unlike Tensor, it cannot be patched.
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
  mutable std::vector<std::pair<TensorType, nb::object>> patterns_;
  nb::object current_level_ = nb::steal(PyUnicode_InternFromString("_current_level"));
  nb::object contiguous_ = tensor_base_.attr("contiguous");
  nb::object data_ptr_ = tensor_base_.attr("data_ptr");
  nb::object is_neg_ = tensor_base_.attr("is_neg");
  nb::object is_zeros_ = tensor_base_.attr("_is_zerotensor");
  nb::object item_ = tensor_base_.attr("item");
  nb::object resolve_neg_ = tensor_base_.attr("resolve_neg");
  Property data_{tensor_base_.attr("data")};
  Property dtype_{tensor_base_.attr("dtype")};
  Property is_cpu_{tensor_base_.attr("is_cpu")};
  Property is_cuda_{tensor_base_.attr("is_cuda")};
  Property requires_grad_{tensor_base_.attr("requires_grad")};
  Property shape_{tensor_base_.attr("shape")};
};

}  // namespace opdock::python
