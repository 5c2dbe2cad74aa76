// Every size, offset and constant of the ABI on a 64-bit machine. A line here never changes, except that a struct's
// size grows when a field is added at its end.
#pragma once

#include <opdock/ext/batch.h>
#include <opdock/ext/samples.h>
#include <opdock/ext/second_derivative.h>
#include <opdock/plugin.h>

#include <cstddef>
#include <string_view>

#define PIN_STRUCT(type, size) static_assert(sizeof(type) == (size))
// NOLINTNEXTLINE(bugprone-sizeof-expression)
#define PIN_FIELD(type, field, offset, size) \
  static_assert(offsetof(type, field) == (offset) && sizeof(decltype(type::field)) == (size))

PIN_STRUCT(opdock_error, 16);
PIN_FIELD(opdock_error, struct_size, 0, 4);
PIN_FIELD(opdock_error, capacity, 4, 4);
PIN_FIELD(opdock_error, message, 8, 8);

PIN_STRUCT(opdock_fault, 48);
PIN_FIELD(opdock_fault, struct_size, 0, 4);
PIN_FIELD(opdock_fault, lock, 4, 4);
PIN_FIELD(opdock_fault, raised, 8, 4);
PIN_FIELD(opdock_fault, input, 12, 4);
PIN_FIELD(opdock_fault, position, 16, 8);
PIN_FIELD(opdock_fault, value, 24, 8);
PIN_FIELD(opdock_fault, limit, 32, 8);
PIN_FIELD(opdock_fault, rule, 40, 8);

PIN_STRUCT(opdock_tensor, 32);
PIN_FIELD(opdock_tensor, struct_size, 0, 4);
PIN_FIELD(opdock_tensor, dtype, 4, 4);
PIN_FIELD(opdock_tensor, rank, 8, 4);
PIN_FIELD(opdock_tensor, shape, 16, 8);
PIN_FIELD(opdock_tensor, data, 24, 8);

PIN_STRUCT(opdock_value, 64);
PIN_FIELD(opdock_value, struct_size, 0, 4);
PIN_FIELD(opdock_value, type, 4, 4);
PIN_FIELD(opdock_value, real, 8, 8);
PIN_FIELD(opdock_value, integer, 16, 8);
PIN_FIELD(opdock_value, string, 24, 8);
PIN_FIELD(opdock_value, count, 32, 8);
PIN_FIELD(opdock_value, reals, 40, 8);
PIN_FIELD(opdock_value, integers, 48, 8);
PIN_FIELD(opdock_value, strings, 56, 8);

PIN_STRUCT(opdock_inference, 64);
PIN_FIELD(opdock_inference, struct_size, 0, 4);
PIN_FIELD(opdock_inference, op, 8, 8);
PIN_FIELD(opdock_inference, inputs, 16, 8);
PIN_FIELD(opdock_inference, attributes, 24, 8);
PIN_FIELD(opdock_inference, error, 32, 8);
PIN_FIELD(opdock_inference, host_data, 40, 8);
PIN_FIELD(opdock_inference, set_output, 48, 8);
PIN_FIELD(opdock_inference, set_dim, 56, 8);

PIN_STRUCT(opdock_call, 104);
PIN_FIELD(opdock_call, struct_size, 0, 4);
PIN_FIELD(opdock_call, thread_count, 4, 4);
PIN_FIELD(opdock_call, op, 8, 8);
PIN_FIELD(opdock_call, inputs, 16, 8);
PIN_FIELD(opdock_call, outputs, 24, 8);
PIN_FIELD(opdock_call, attributes, 32, 8);
PIN_FIELD(opdock_call, workspace, 40, 8);
PIN_FIELD(opdock_call, workspace_size, 48, 8);
PIN_FIELD(opdock_call, stream, 56, 8);
PIN_FIELD(opdock_call, fault, 64, 8);
PIN_FIELD(opdock_call, error, 72, 8);
PIN_FIELD(opdock_call, host_data, 80, 8);
PIN_FIELD(opdock_call, parallel_for, 88, 8);
PIN_FIELD(opdock_call, find_extension, 96, 8);

PIN_STRUCT(opdock_kernel, 32);
PIN_FIELD(opdock_kernel, struct_size, 0, 4);
PIN_FIELD(opdock_kernel, device, 4, 4);
PIN_FIELD(opdock_kernel, dtype, 8, 4);
PIN_FIELD(opdock_kernel, isa, 12, 4);
PIN_FIELD(opdock_kernel, workspace, 16, 8);
PIN_FIELD(opdock_kernel, run, 24, 8);

PIN_STRUCT(opdock_extension, 24);
PIN_FIELD(opdock_extension, struct_size, 0, 4);
PIN_FIELD(opdock_extension, name, 8, 8);
PIN_FIELD(opdock_extension, table, 16, 8);

PIN_STRUCT(opdock_port, 32);
PIN_FIELD(opdock_port, struct_size, 0, 4);
PIN_FIELD(opdock_port, flags, 4, 4);
PIN_FIELD(opdock_port, name, 8, 8);
PIN_FIELD(opdock_port, doc, 16, 8);
PIN_FIELD(opdock_port, dtypes, 24, 8);

PIN_STRUCT(opdock_attribute, 72);
PIN_FIELD(opdock_attribute, struct_size, 0, 4);
PIN_FIELD(opdock_attribute, flags, 4, 4);
PIN_FIELD(opdock_attribute, name, 8, 8);
PIN_FIELD(opdock_attribute, doc, 16, 8);
PIN_FIELD(opdock_attribute, type, 24, 4);
PIN_FIELD(opdock_attribute, default_value, 32, 8);
PIN_FIELD(opdock_attribute, minimum, 40, 8);
PIN_FIELD(opdock_attribute, maximum, 48, 8);
PIN_FIELD(opdock_attribute, choice_count, 56, 8);
PIN_FIELD(opdock_attribute, choices, 64, 8);

PIN_STRUCT(opdock_example, 48);
PIN_FIELD(opdock_example, struct_size, 0, 4);
PIN_FIELD(opdock_example, doc, 8, 8);
PIN_FIELD(opdock_example, inputs, 16, 8);
PIN_FIELD(opdock_example, outputs, 24, 8);
PIN_FIELD(opdock_example, attributes, 32, 8);
PIN_FIELD(opdock_example, tolerance, 40, 8);

PIN_STRUCT(opdock_op, 160);
PIN_FIELD(opdock_op, struct_size, 0, 4);
PIN_FIELD(opdock_op, name, 8, 8);
PIN_FIELD(opdock_op, doc, 16, 8);
PIN_FIELD(opdock_op, input_count, 24, 8);
PIN_FIELD(opdock_op, inputs, 32, 8);
PIN_FIELD(opdock_op, output_count, 40, 8);
PIN_FIELD(opdock_op, outputs, 48, 8);
PIN_FIELD(opdock_op, attribute_count, 56, 8);
PIN_FIELD(opdock_op, attributes, 64, 8);
PIN_FIELD(opdock_op, infer, 72, 8);
PIN_FIELD(opdock_op, gradient, 80, 8);
PIN_FIELD(opdock_op, kernel_count, 88, 8);
PIN_FIELD(opdock_op, kernels, 96, 8);
PIN_FIELD(opdock_op, rule_count, 104, 8);
PIN_FIELD(opdock_op, rules, 112, 8);
PIN_FIELD(opdock_op, example_count, 120, 8);
PIN_FIELD(opdock_op, examples, 128, 8);
PIN_FIELD(opdock_op, extension_count, 136, 8);
PIN_FIELD(opdock_op, extensions, 144, 8);
PIN_FIELD(opdock_op, plugin_data, 152, 8);

PIN_STRUCT(opdock_device_context, 24);
PIN_FIELD(opdock_device_context, struct_size, 0, 4);
PIN_FIELD(opdock_device_context, device, 4, 4);
PIN_FIELD(opdock_device_context, ordinal, 8, 4);
PIN_FIELD(opdock_device_context, error, 16, 8);

PIN_STRUCT(opdock_plugin, 88);
PIN_FIELD(opdock_plugin, struct_size, 0, 4);
PIN_FIELD(opdock_plugin, abi_version, 4, 4);
PIN_FIELD(opdock_plugin, oldest_abi_version, 8, 4);
PIN_FIELD(opdock_plugin, version_major, 12, 4);
PIN_FIELD(opdock_plugin, version_minor, 16, 4);
PIN_FIELD(opdock_plugin, version_patch, 20, 4);
PIN_FIELD(opdock_plugin, name, 24, 8);
PIN_FIELD(opdock_plugin, doc, 32, 8);
PIN_FIELD(opdock_plugin, op_count, 40, 8);
PIN_FIELD(opdock_plugin, ops, 48, 8);
PIN_FIELD(opdock_plugin, prepare, 56, 8);
PIN_FIELD(opdock_plugin, release, 64, 8);
PIN_FIELD(opdock_plugin, extension_count, 72, 8);
PIN_FIELD(opdock_plugin, extensions, 80, 8);

PIN_STRUCT(opdock_sampler, 56);
PIN_FIELD(opdock_sampler, struct_size, 0, 4);
PIN_FIELD(opdock_sampler, size, 8, 8);
PIN_FIELD(opdock_sampler, op, 16, 8);
PIN_FIELD(opdock_sampler, host_data, 24, 8);
PIN_FIELD(opdock_sampler, choose, 32, 8);
PIN_FIELD(opdock_sampler, set_input, 40, 8);
PIN_FIELD(opdock_sampler, set_attribute, 48, 8);

PIN_STRUCT(opdock_samples, 16);
PIN_FIELD(opdock_samples, struct_size, 0, 4);
PIN_FIELD(opdock_samples, describe, 8, 8);

static_assert(OPDOCK_ABI_VERSION == 1);
static_assert(OPDOCK_OK == 0);
static_assert(OPDOCK_FAILED == 1);
static_assert(OPDOCK_BAD_DATA == 2);
static_assert(OPDOCK_FLOAT32 == 1);
static_assert(OPDOCK_FLOAT64 == 2);
static_assert(OPDOCK_FLOAT16 == 3);
static_assert(OPDOCK_BFLOAT16 == 4);
static_assert(OPDOCK_INT32 == 5);
static_assert(OPDOCK_INT64 == 6);
static_assert(OPDOCK_BOOL == 7);
static_assert(OPDOCK_UNKNOWN_DIM == -1);
static_assert(OPDOCK_VALUE_DOUBLE == 1);
static_assert(OPDOCK_VALUE_INT64 == 2);
static_assert(OPDOCK_VALUE_BOOL == 3);
static_assert(OPDOCK_VALUE_STRING == 4);
static_assert(OPDOCK_VALUE_DOUBLE_LIST == 5);
static_assert(OPDOCK_VALUE_INT64_LIST == 6);
static_assert(OPDOCK_VALUE_STRING_LIST == 7);
static_assert(OPDOCK_DIM_CONSTANT == -1);
static_assert(OPDOCK_DIM_ASK_AGAIN == -2);
static_assert(OPDOCK_CPU == 1);
static_assert(OPDOCK_CUDA == 2);
static_assert(OPDOCK_ISA_BASELINE == 0);
static_assert(OPDOCK_ISA_AVX2 == 1);
static_assert(OPDOCK_ISA_AVX512 == 2);
static_assert(OPDOCK_WORKSPACE_ALIGNMENT == 64);
static_assert(OPDOCK_PORT_OPTIONAL == 1);
static_assert(OPDOCK_PORT_INTERMEDIATE == 2);
static_assert(OPDOCK_PORT_ACCUMULATES == 4);
static_assert(OPDOCK_ATTRIBUTE_REQUIRED == 1);
static_assert(OPDOCK_ATTRIBUTE_ABOVE_MINIMUM == 2);
static_assert(OPDOCK_ATTRIBUTE_BELOW_MAXIMUM == 4);
static_assert(OPDOCK_NORMAL == 1);
static_assert(OPDOCK_UNIFORM == 2);
static_assert(OPDOCK_INTEGERS == 3);
static_assert(OPDOCK_OFFSETS == 4);
static_assert(OPDOCK_DTYPE_BIT(OPDOCK_BOOL) == 128);
static_assert(std::string_view(OPDOCK_EXT_SAMPLES) == "opdock.samples/1");

PIN_STRUCT(opdock_second_derivative, 16);
PIN_FIELD(opdock_second_derivative, struct_size, 0, 4);
PIN_FIELD(opdock_second_derivative, op, 8, 8);
static_assert(std::string_view(OPDOCK_EXT_SECOND_DERIVATIVE) == "opdock.second_derivative/1");

PIN_STRUCT(opdock_batch, 40);
PIN_FIELD(opdock_batch, struct_size, 0, 4);
PIN_FIELD(opdock_batch, rank, 4, 4);
PIN_FIELD(opdock_batch, batched_inputs, 8, 8);
PIN_FIELD(opdock_batch, batched_outputs, 16, 8);
PIN_FIELD(opdock_batch, shared_inputs, 24, 8);
PIN_FIELD(opdock_batch, has_plain_mean, 32, 8);
static_assert(std::string_view(OPDOCK_EXT_BATCH) == "opdock.batch/1");
