// Turns a Plugin into the ABI's tables.
#pragma once

#include <opdock/ext/batch.h>
#include <opdock/ext/second_derivative.h>
#include <opdock/plugin.h>
#include <opdock/sdk/gradient_inference.h>
#include <opdock/sdk/gradient_op.h>
#include <opdock/sdk/kernel_list.h>
#include <opdock/sdk/schema.h>

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

namespace opdock::sdk::detail {

class Tables {
 public:
  explicit Tables(Plugin plugin) : plugin_(std::move(plugin)) {
    std::vector<const opdock_op*> ops;
    for (const Op& op : plugin_.ops) add_op(op, ops);
    for (const KernelEntry& entry : kernel_list().entries) {
      if (index_of(plugin_.ops, entry.op) < 0) fail("a kernel is registered for ", entry.op, ", which is no op here");
    }
    table_.struct_size = sizeof table_;
    table_.abi_version = OPDOCK_ABI_VERSION;
    table_.oldest_abi_version = 1;
    table_.version_major = plugin_.version.major;
    table_.version_minor = plugin_.version.minor;
    table_.version_patch = plugin_.version.patch;
    table_.name = plugin_.name.c_str();
    table_.doc = plugin_.doc.c_str();
    table_.op_count = ops.size();
    table_.ops = keep(std::move(ops))->data();
    table_.prepare = prepare;
  }

  const opdock_plugin* plugin() const { return &table_; }

 private:
  static opdock_status prepare(const opdock_device_context* context) {
    return guarded(context->error, [&] {
      if (context->device != OPDOCK_CUDA) return OPDOCK_OK;
      for (const auto preload : kernel_list().cuda_preloads) preload();
      return OPDOCK_OK;
    });
  }

  static opdock_status infer(const opdock_inference* raw) {
    return guarded(raw->error,
                   [&] { return answer(*raw, infer_outputs(*static_cast<const Stage*>(raw->op->plugin_data), *raw)); });
  }

  static void sample(const opdock_sampler* raw) noexcept {
    try {
      static_cast<const Stage*>(raw->op->plugin_data)->op->sample(Sampler(*raw));
    } catch (const std::exception& mistake) {
      // The extension has no way to report it, and only `opdock check` asks, in a helper that passes stderr on.
      std::fprintf(stderr, "%s\n", mistake.what());
      std::abort();
    }
  }

  static opdock_status answer(const opdock_inference& raw, const std::vector<Inference::Output>& outputs) {
    for (uint32_t index = 0; index < outputs.size(); ++index) {
      const auto& [given, dtype, dims] = outputs[index];
      if (given) raw.set_output(&raw, index, static_cast<opdock_dtype>(dtype), dims.size());
      for (uint32_t axis = 0; axis < dims.size(); ++axis) {
        raw.set_dim(&raw, index, axis, dims[axis].input, dims[axis].axis, dims[axis].plus);
      }
    }
    return OPDOCK_OK;
  }

  template <class T>
  T* keep(T object) {
    const auto kept = std::make_shared<T>(std::move(object));
    kept_.push_back(kept);
    return kept.get();
  }

  template <class Table>
  Table& new_table() {
    Table& table = *keep(Table{});
    table.struct_size = sizeof table;
    return table;
  }

  template <class Item, class Convert>
  auto* array_of(const std::vector<Item>& items, const Convert& convert) {
    auto* array = keep(std::vector<decltype(convert(items[0]))>());
    for (const Item& item : items) array->push_back(convert(item));
    return array->data();
  }

  const char* const* string_array(const std::vector<std::string>& strings) {
    return array_of(strings, [](const std::string& text) { return text.c_str(); });
  }

  const opdock_value* value_table(const Value& value) {
    auto& table = new_table<opdock_value>();
    table.type = static_cast<opdock_value_type>(value.index() + 1);
    if (const auto* real = std::get_if<double>(&value)) table.real = *real;
    if (const auto* integer = std::get_if<int64_t>(&value)) table.integer = *integer;
    if (const auto* flag = std::get_if<bool>(&value)) table.integer = *flag ? 1 : 0;
    if (const auto* text = std::get_if<std::string>(&value)) table.string = text->c_str();
    if (const auto* list = std::get_if<std::vector<double>>(&value)) {
      table.count = list->size();
      table.reals = list->data();
    }
    if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
      table.count = list->size();
      table.integers = list->data();
    }
    if (const auto* list = std::get_if<std::vector<std::string>>(&value)) {
      table.count = list->size();
      table.strings = string_array(*list);
    }
    return &table;
  }

  const opdock_port* const* port_tables(const std::vector<Port>& ports) {
    return array_of(ports, [&](const Port& port) -> const opdock_port* {
      return keep(opdock_port{sizeof(opdock_port), port.flags, port.name.c_str(), port.doc.c_str(), port.dtypes});
    });
  }

  const opdock_attribute* attribute_table(const Attribute& attribute) {
    auto& table = new_table<opdock_attribute>();
    table.name = attribute.name.c_str();
    table.doc = attribute.doc.c_str();
    table.type = static_cast<opdock_value_type>(attribute.value.index() + 1);
    if (attribute.presence == Attribute::Presence::defaulted) table.default_value = value_table(attribute.value);
    if (attribute.presence == Attribute::Presence::required) table.flags |= OPDOCK_ATTRIBUTE_REQUIRED;
    if (attribute.above) table.flags |= OPDOCK_ATTRIBUTE_ABOVE_MINIMUM;
    if (attribute.below) table.flags |= OPDOCK_ATTRIBUTE_BELOW_MAXIMUM;
    if (const auto& low = attribute.above ? attribute.above : attribute.at_least) table.minimum = value_table(*low);
    if (const auto& high = attribute.below ? attribute.below : attribute.at_most) table.maximum = value_table(*high);
    table.choice_count = attribute.choices.size();
    table.choices = string_array(attribute.choices);
    return &table;
  }

  template <class T>
  void* elements_as(const ExampleTensor& tensor) {
    return array_of(tensor.elements, [](double element) { return static_cast<T>(element); });
  }

  const opdock_tensor* tensor_table(const std::vector<ExampleTensor>& tensors, const Port& port) {
    const auto found = std::ranges::find(tensors, port.name, &ExampleTensor::port);
    if (found == tensors.end()) return nullptr;
    auto& table = new_table<opdock_tensor>();
    table.rank = found->shape.size();
    table.shape = found->shape.data();
    if (Tensor(&table).size() != std::ssize(found->elements)) {
      fail("an example's ", port.name, " has ", found->elements.size(), " elements for shape ", text_of(found->shape));
    }
    table.dtype =
        (port.dtypes & kFloats) != 0 ? int{OPDOCK_FLOAT64} : static_cast<int>(std::bit_width(port.dtypes)) - 1;
    if (table.dtype == OPDOCK_FLOAT64) table.data = elements_as<double>(*found);
    if (table.dtype == OPDOCK_INT64) table.data = elements_as<int64_t>(*found);
    if (table.dtype == OPDOCK_INT32) table.data = elements_as<int32_t>(*found);
    if (table.dtype == OPDOCK_BOOL) table.data = elements_as<uint8_t>(*found);
    return &table;
  }

  const opdock_example* example_table(const Example& example, const Op& op) {
    auto& table = new_table<opdock_example>();
    table.doc = example.doc.c_str();
    // A gradient op may read an output, which the example expects of the op.
    table.inputs = array_of(op.inputs, [&](const Port& port) {
      const opdock_tensor* const given = tensor_table(example.given, port);
      return given || index_of(op.outputs, port.name) >= 0 || port.name.ends_with(kGradientSuffix)
                 ? given
                 : tensor_table(example.expected, port);
    });
    table.outputs = array_of(op.outputs, [&](const Port& port) { return tensor_table(example.expected, port); });
    auto& values = *keep(std::vector<const opdock_value*>(op.attributes.size()));
    for (const auto& [name, value] : example.attributes) {
      if (index_of(op.attributes, name) < 0) fail("an example of ", op.name, " sets ", name, ", which is no attribute");
      values[index_of(op.attributes, name)] = value_table(value);
    }
    table.attributes = values.data();
    table.tolerance = example.tolerance;
    return &table;
  }

  // A misspelt port would otherwise leave its expected values uncompared.
  static void check_example_ports(const Op& op, const Op* gradient) {
    for (const Example& example : op.examples) {
      for (const auto ports : {&Op::inputs, &Op::outputs}) {
        for (const ExampleTensor& tensor : ports == &Op::inputs ? example.given : example.expected) {
          if (index_of(op.*ports, tensor.port) >= 0) continue;
          if (gradient && index_of(gradient->*ports, tensor.port) >= 0) continue;
          fail("an example of ", op.name, " names ", tensor.port, ", which is no such port");
        }
      }
    }
  }

  void add_kernels(opdock_op& table, const Op& forward, int order) {
    auto& kernels = *keep(std::vector<const opdock_kernel*>());
    for (const KernelEntry& entry : kernel_list().entries) {
      if (forward.name != entry.op || entry.order() != order) continue;
      for (DTypeSet left = entry.dtypes & forward.inputs.at(0).dtypes; left != 0; left &= left - 1) {
        kernels.push_back(keep(opdock_kernel{sizeof(opdock_kernel), entry.device, std::countr_zero(left), entry.isa,
                                             entry.workspace, entry.run}));
      }
    }
    table.kernel_count = kernels.size();
    table.kernels = kernels.data();
  }

  void add_op(const Op& op, std::vector<const opdock_op*>& listed) {
    if (!op.infer) fail(op.name, " has no infer function");
    Op* const gradient = op.gradient ? keep(gradient_op(op)) : nullptr;
    check_example_ports(op, gradient);
    Stage& forward_stage = *keep(Stage{&op});
    opdock_op& forward = op_table(forward_stage, op, 0);
    listed.push_back(&forward);
    static constexpr opdock_samples kSamples{sizeof kSamples, sample};
    if (op.sample) add_extension(forward, OPDOCK_EXT_SAMPLES, &kSamples);
    if (op.batch) add_extension(forward, OPDOCK_EXT_BATCH, batch_table(op, *op.batch));
    if (!gradient) return;

    Stage& backward_stage = *keep(Stage{gradient, &forward_stage});
    opdock_op& backward = op_table(backward_stage, op, 1);
    listed.push_back(&backward);
    forward.gradient = backward.name;
    const auto is_second = [&](const KernelEntry& entry) { return op.name == entry.op && entry.order() == 2; };
    if (std::ranges::none_of(kernel_list().entries, is_second)) return;

    auto& second = new_table<opdock_second_derivative>();
    second.op = &op_table(*keep(Stage{keep(second_derivative_op(op, *gradient)), &backward_stage}), op, 2);
    add_extension(backward, OPDOCK_EXT_SECOND_DERIVATIVE, &second);
  }

  void add_extension(opdock_op& table, const char* name, const void* content) {
    auto& all = *keep(std::vector(table.extensions, table.extensions + table.extension_count));
    all.push_back(keep(opdock_extension{sizeof(opdock_extension), name, content}));
    table.extension_count = all.size();
    table.extensions = all.data();
  }

  const opdock_batch* batch_table(const Op& op, const Op::Batch& batch) {
    const auto bits = [](const std::vector<Port>& ports, const std::vector<std::string>& names) {
      uint64_t set = 0;
      for (size_t at = 0; at < ports.size() && at < std::numeric_limits<uint64_t>::digits; ++at)
        set |= uint64_t{holds(names, ports[at].name)} << at;
      return set;
    };
    for (const auto* names : {&batch.batched, &batch.shared}) {
      for (const std::string& name : *names) {
        if (index_of(op.inputs, name) < 0 && index_of(op.outputs, name) < 0)
          fail("the batch of ", op.name, " names ", name, ", which is no port");
      }
    }
    return keep(opdock_batch{sizeof(opdock_batch), batch.rank, bits(op.inputs, batch.batched),
                             bits(op.outputs, batch.batched), bits(op.inputs, batch.shared),
                             batch.has_plain_mean ? 1U : 0U});
  }

  // An example serves a gradient op if it gives a gradient that arrives.
  static bool serves(const Example& example, int order) {
    const auto arrives = [](const ExampleTensor& tensor) { return tensor.port.ends_with(kGradientSuffix); };
    return order == 0 || (order == 1 && std::ranges::any_of(example.given, arrives));
  }

  opdock_op& op_table(Stage& stage, const Op& forward, int order) {
    const Op& op = *stage.op;
    auto& table = new_table<opdock_op>();
    table.name = op.name.c_str();
    table.doc = op.doc.c_str();
    table.input_count = op.inputs.size();
    table.inputs = port_tables(op.inputs);
    table.output_count = op.outputs.size();
    table.outputs = port_tables(op.outputs);
    table.attribute_count = op.attributes.size();
    table.attributes = array_of(op.attributes, [&](const Attribute& each) { return attribute_table(each); });
    table.infer = infer;
    add_kernels(table, forward, order);
    table.rule_count = op.rules.size();
    table.rules = string_array(op.rules);
    auto& examples = *keep(std::vector<const opdock_example*>());
    for (const Example& example : op.examples) {
      if (serves(example, order)) examples.push_back(example_table(example, op));
    }
    table.example_count = examples.size();
    table.examples = examples.data();
    table.plugin_data = &stage;
    stage.table = &table;
    return table;
  }

  Plugin plugin_;
  std::vector<std::shared_ptr<void>> kept_;
  opdock_plugin table_{};
};

}  // namespace opdock::sdk::detail
