#include "load/tables.h"

#include <opdock/ext/batch.h>
#include <opdock/ext/second_derivative.h>

#include <cstring>

#include "core/fail.h"
#include "core/wording.h"

namespace opdock {
namespace {

constexpr size_t kLongestList = 4096;
constexpr int64_t kLargestExample = 1 << 20;

// Every struct is still as ABI 1 defined it. When one grows, its shortest size must be noted here, and the rest
// left at zero.
template <class Table>
Table copy_of(const Table* table, std::string_view what) {
  if (!table) fail("{} is NULL", what);
  if (table->struct_size < sizeof(Table)) {
    fail("{} has struct_size {}, but needs at least {}", what, table->struct_size, sizeof(Table));
  }
  return *table;
}

template <class Item>
std::span<const Item> list_of(const Item* items, size_t count, std::string_view what) {
  if (count > kLongestList) fail("{} has {} entries, and the limit is {}", what, count, kLongestList);
  if (count > 0 && !items) fail("{} is NULL, but its count is {}", what, count);
  return {items, count};
}

template <class Table, class Read>
auto read_each(const Table* const* tables, size_t count, std::string_view what, const Read& read) {
  std::vector<std::decay_t<std::invoke_result_t<Read, Table>>> all;
  for (const Table* table : list_of(tables, count, what)) {
    const std::string place = fmt::format("{}[{}]", what, all.size());
    const Table copy = copy_of(table, place);
    all.push_back(within(place, [&] { return read(copy); }));
  }
  return all;
}

std::string read_name(const char* name) {
  if (!name) fail("its name is NULL");
  return name;
}

std::string read_doc(const char* doc) { return doc ? doc : ""; }

std::vector<std::string> read_strings(const char* const* strings, size_t count, std::string_view what) {
  return texts_of(list_of(strings, count, what), [&](const char* text) {
    if (!text) fail("one of {} is NULL", what);
    return text;
  });
}

BatchSchema read_batch(const opdock_batch& table, const OpSchema& op) {
  const auto names_in = [](uint64_t bits, const std::vector<PortSchema>& ports) {
    std::vector<std::string> names;
    for (size_t port = 0; bits != 0; ++port, bits >>= 1) {
      if (port == ports.size()) fail("its batch names a port that it lacks");
      if ((bits & 1) != 0) names.push_back(ports[port].name);
    }
    return names;
  };
  if ((table.batched_inputs & table.shared_inputs) != 0) fail("its batch has an input that is both batched and shared");
  return {table.rank, names_in(table.batched_inputs, op.inputs), names_in(table.batched_outputs, op.outputs),
          names_in(table.shared_inputs, op.inputs), table.has_plain_mean != 0};
}

std::optional<DType> known_dtype(opdock_dtype dtype) {
  const auto* found = std::ranges::find(kDTypes, static_cast<DType>(dtype));
  return found == std::end(kDTypes) ? std::nullopt : std::optional(*found);
}

template <class T>
std::vector<T> read_numbers(const T* numbers, size_t count) {
  const std::span<const T> all = list_of(numbers, count, "a list value");
  return {all.begin(), all.end()};
}

PortSchema read_port(const opdock_port& table) {
  PortSchema port{.name = read_name(table.name),
                  .doc = read_doc(table.doc),
                  .dtypes = {},
                  .optional = (table.flags & OPDOCK_PORT_OPTIONAL) != 0,
                  .intermediate = (table.flags & OPDOCK_PORT_INTERMEDIATE) != 0,
                  .accumulates = (table.flags & OPDOCK_PORT_ACCUMULATES) != 0};
  for (const DType dtype : kDTypes) {
    if ((table.dtypes & OPDOCK_DTYPE_BIT(static_cast<int>(dtype))) != 0) port.dtypes.push_back(dtype);
  }
  if (port.dtypes.empty()) fail("{} takes no dtype that this host knows", port.name);
  return port;
}

AttributeSchema read_attribute(const opdock_attribute& table) {
  if (table.type < OPDOCK_VALUE_DOUBLE || table.type > OPDOCK_VALUE_STRING_LIST)
    fail("it has the unknown type {}", table.type);
  return {.name = read_name(table.name),
          .doc = read_doc(table.doc),
          .type = static_cast<ValueType>(table.type - OPDOCK_VALUE_DOUBLE),
          .required = (table.flags & OPDOCK_ATTRIBUTE_REQUIRED) != 0,
          .default_value = read_value(table.default_value),
          .minimum = read_value(table.minimum),
          .maximum = read_value(table.maximum),
          .above_minimum = (table.flags & OPDOCK_ATTRIBUTE_ABOVE_MINIMUM) != 0,
          .below_maximum = (table.flags & OPDOCK_ATTRIBUTE_BELOW_MAXIMUM) != 0,
          .choices = read_strings(table.choices, table.choice_count, "choices")};
}

Tensor read_tensor(const opdock_tensor& table) {
  const std::optional<DType> dtype = known_dtype(table.dtype);
  if (!dtype) fail("it has the unknown dtype {}", table.dtype);
  const TensorType type{*dtype, read_numbers(table.shape, table.rank)};
  if (type.size() > kLargestExample) fail("it has more than the limit of {} elements", kLargestExample);
  return Tensor(type, table.data).clone();
}

Tensors read_tensors(const opdock_tensor* const* tables, const std::vector<PortSchema>& ports, std::string_view what) {
  Tensors tensors;
  const auto all = list_of(tables, ports.size(), what);
  for (size_t at = 0; at < all.size(); ++at) {
    if (all[at]) tensors[ports[at].name] = within(ports[at].name, [&] { return read_tensor(copy_of(all[at], "it")); });
  }
  return tensors;
}

Example read_example(const opdock_example& table, const OpSchema& op) {
  Example example{.doc = read_doc(table.doc),
                  .attributes = {},
                  .inputs = read_tensors(table.inputs, op.inputs, "inputs"),
                  .outputs = read_tensors(table.outputs, op.outputs, "outputs"),
                  .tolerance = table.tolerance};
  const auto values = list_of(table.attributes, op.attributes.size(), "attributes");
  for (size_t at = 0; at < values.size(); ++at) {
    if (std::optional<Value> value = read_value(values[at])) example.attributes[op.attributes[at].name] = *value;
  }
  return example;
}

std::pair<OpSchema, OpCode> read_op(const opdock_op& table) {
  OpSchema op;
  op.name = read_name(table.name);
  op.doc = read_doc(table.doc);
  op.inputs = read_each(table.inputs, table.input_count, "inputs", read_port);
  op.outputs = read_each(table.outputs, table.output_count, "outputs", read_port);
  op.attributes = read_each(table.attributes, table.attribute_count, "attributes", read_attribute);
  op.gradient = read_doc(table.gradient);
  op.rules = read_strings(table.rules, table.rule_count, "rules");
  op.examples = read_each(table.examples, table.example_count, "examples",
                          [&](const opdock_example& example) { return read_example(example, op); });

  OpCode code;
  code.infer = table.infer;
  if (!code.infer) fail("{} has no infer function", op.name);
  for (const opdock_kernel& kernel : read_each(table.kernels, table.kernel_count, "kernels", std::identity())) {
    if (!kernel.run) fail("a kernel of {} has no run function", op.name);
    // Kernels for a later release's devices, dtypes and instruction sets are of no use here, and no fault.
    const std::optional<DType> dtype = known_dtype(kernel.dtype);
    if (!dtype || (kernel.device != OPDOCK_CPU && kernel.device != OPDOCK_CUDA)) continue;
    if (kernel.isa < OPDOCK_ISA_BASELINE || kernel.isa > OPDOCK_ISA_AVX512) continue;
    op.kernels.push_back({static_cast<DeviceKind>(kernel.device), *dtype, static_cast<Isa>(kernel.isa)});
    code.kernels.push_back(kernel);
  }
  for (const auto& extension : read_each(table.extensions, table.extension_count, "extensions", std::identity())) {
    code.extensions[read_name(extension.name)] = extension.table;
  }
  if (const auto batch = code.extensions.find(OPDOCK_EXT_BATCH); batch != code.extensions.end())
    op.batch = read_batch(copy_of(static_cast<const opdock_batch*>(batch->second), "its batch"), op);
  return {std::move(op), std::move(code)};
}

// They come after the ops that the plugin lists.
void add_second_derivatives(PluginTables& tables) {
  const size_t listed_ops = tables.code.size();
  for (size_t index = 0; index < listed_ops; ++index) {
    const auto found = tables.code[index].extensions.find(OPDOCK_EXT_SECOND_DERIVATIVE);
    if (found == tables.code[index].extensions.end()) continue;
    within("the second derivative that " + tables.schema.ops[index].name + " offers", [&] {
      if (!tables.schema.ops[index].gradient.empty()) fail("that op has a gradient op already");
      const opdock_op* const table = copy_of(static_cast<const opdock_second_derivative*>(found->second), "it").op;
      auto [op, code] = read_op(copy_of(table, "its op"));
      op.is_second_derivative = true;
      code.table = table;
      tables.schema.ops[index].gradient = op.name;
      tables.schema.ops.push_back(std::move(op));
      tables.code.push_back(std::move(code));
    });
  }
}

PluginTables read_plugin(const opdock_plugin& table) {
  PluginTables tables;
  tables.schema.name = read_name(table.name);
  tables.schema.version = {table.version_major, table.version_minor, table.version_patch};
  tables.schema.doc = read_doc(table.doc);
  tables.schema.abi_version = table.abi_version;
  tables.prepare = table.prepare;
  tables.release = table.release;
  for (auto& [op, code] : read_each(table.ops, table.op_count, "ops", read_op)) {
    code.table = table.ops[tables.code.size()];
    tables.schema.ops.push_back(std::move(op));
    tables.code.push_back(std::move(code));
  }
  add_second_derivatives(tables);
  connect_ops(tables);
  return tables;
}

}  // namespace

std::optional<Value> read_value(const opdock_value* table) {
  if (!table) return std::nullopt;
  const opdock_value value = copy_of(table, "a value");
  switch (value.type) {
    case OPDOCK_VALUE_DOUBLE: return value.real;
    case OPDOCK_VALUE_INT64: return value.integer;
    case OPDOCK_VALUE_BOOL: return value.integer != 0;
    case OPDOCK_VALUE_STRING: return read_strings(&value.string, 1, "its strings")[0];
    case OPDOCK_VALUE_DOUBLE_LIST: return read_numbers(value.reals, value.count);
    case OPDOCK_VALUE_INT64_LIST: return read_numbers(value.integers, value.count);
    case OPDOCK_VALUE_STRING_LIST: return read_strings(value.strings, value.count, "its strings");
    default: fail("a value has the unknown type {}", value.type);
  }
}

PluginTables read_tables(const opdock_plugin* plugin) {
  if (!plugin) fail("its opdock_plugin_entry returned NULL");
  if (plugin->oldest_abi_version > OPDOCK_ABI_VERSION) {
    fail("it needs ABI version {} or later, but this host speaks version {}; upgrade opdock",
         plugin->oldest_abi_version, OPDOCK_ABI_VERSION);
  }
  return within("its tables are malformed", [&] { return read_plugin(copy_of(plugin, "the plugin table")); });
}

}  // namespace opdock
