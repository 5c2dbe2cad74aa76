/* The test plugin: Out = X * FACTOR, with a gradient. It is built many times, and each macro below gives one build its
 * version, its answer or its fault. */
#define _POSIX_C_SOURCE 200809L
#include <opdock/ext/samples.h>
#include <opdock/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifndef NAME
#define NAME "stretch"
#endif
#ifndef OP
#define OP "stretch"
#endif
#ifndef MAJOR
#define MAJOR 1
#endif
#ifndef MINOR
#define MINOR 0
#endif
#ifndef FACTOR
#define FACTOR 2
#endif
#ifndef INPUT
#define INPUT "X"
#endif
#ifndef OLDEST_ABI
#define OLDEST_ABI 1
#endif
#ifndef ENTRY
#define ENTRY opdock_plugin_entry
#endif
#ifndef OUTPUT_FLAGS
#define OUTPUT_FLAGS 0
#endif
#ifndef ELEMENTS
#define ELEMENTS size
#endif
#ifndef DOC
#define DOC "Documented."
#endif
/* Statements, for faults. */
#ifndef WHILE_LOADING
#define WHILE_LOADING
#endif
#ifndef IN_KERNEL
#define IN_KERNEL
#endif
#ifndef IN_INFER
#define IN_INFER
#endif
#ifndef IN_ENTRY
#define IN_ENTRY
#endif
#ifndef DECLARE
#define DECLARE
#endif

DECLARE;

__attribute__((constructor)) static void loading(void) { WHILE_LOADING; }

static int64_t size_of(const opdock_tensor* tensor) {
  int64_t size = 1;
  for (uint32_t axis = 0; axis < tensor->rank; ++axis) size *= tensor->shape[axis];
  return size;
}

static opdock_status infer(const opdock_inference* inference) {
  const opdock_tensor* input = inference->inputs[0];
  inference->set_output(inference, 0, input->dtype, input->rank);
  for (uint32_t axis = 0; axis < input->rank; ++axis) inference->set_dim(inference, 0, axis, 0, axis, 0);
  IN_INFER;
  return OPDOCK_OK;
}

static void describe_sample(const opdock_sampler* sampler) {
  sampler->set_input(sampler, 0, 1, &sampler->size, OPDOCK_NORMAL, 0, 1);
}

static opdock_status workspace(const opdock_call* call, uint64_t* bytes) {
  *bytes = call->op->input_count * 10;
  return OPDOCK_OK;
}

static int prepared;

/* The gradient is the same product, of the upstream gradient. */
static opdock_status run(const opdock_call* call) {
  const int is_gradient = call->op->input_count == 2;
  const int64_t size = size_of(call->outputs[0]);
  float* in = call->inputs[is_gradient]->data;
  float* out = call->outputs[0]->data;
  const struct timespec delay = {0, call->attributes[0]->integer * 1000000};
  if (delay.tv_nsec > 0) nanosleep(&delay, NULL);
  if (prepared != 1) {
    snprintf(call->error->message, call->error->capacity, "prepare ran %d times", prepared);
    return OPDOCK_FAILED;
  }
  for (int64_t at = 0; at < ELEMENTS; ++at)
    out[at] = in[at] * FACTOR + (OUTPUT_FLAGS & OPDOCK_PORT_ACCUMULATES ? out[at] : 0);
  IN_KERNEL;
  return OPDOCK_OK;
}

static opdock_status prepare(const opdock_device_context* context) {
  prepared += context->device == OPDOCK_CPU;
  return OPDOCK_OK;
}

static void release(const opdock_device_context* context) { prepared -= context->device == OPDOCK_CPU; }

__attribute__((destructor)) static void unloading(void) {
  if (prepared != 0 && getenv("STRETCH_MUST_BE_RELEASED")) abort();
}

#define PORT(name, flags) \
  (&(const opdock_port){sizeof(opdock_port), flags, name, DOC, OPDOCK_DTYPE_BIT(OPDOCK_FLOAT32)})
#define PAIR(a, b) \
  (&(const opdock_tensor){sizeof(opdock_tensor), OPDOCK_FLOAT64, 1, (const int64_t[]){2}, (double[]){a, b}})

static const opdock_value zero = {.struct_size = sizeof zero, .type = OPDOCK_VALUE_INT64};
static const opdock_attribute pause_ms = {
    .struct_size = sizeof pause_ms, .name = "pause_ms", .doc = DOC, .type = OPDOCK_VALUE_INT64, .default_value = &zero};
static const opdock_attribute* const attributes[] = {&pause_ms};
static const opdock_port* const inputs[] = {PORT(INPUT, 0), PORT("Out@GRAD", 0)};
static const opdock_kernel kernel = {sizeof kernel, OPDOCK_CPU, OPDOCK_FLOAT32, OPDOCK_ISA_BASELINE, workspace, run};
static const opdock_kernel* kernels[] = {&kernel, NULL};
static const opdock_example example = {sizeof example,
                                       "one and three",
                                       (const opdock_tensor* const[]){PAIR(1, 3), PAIR(1, 3)},
                                       (const opdock_tensor* const[]){PAIR(FACTOR, 3 * FACTOR)},
                                       (const opdock_value* const[]){NULL},
                                       1e-6};
static const opdock_example* const examples[] = {&example};
static const opdock_samples samples = {sizeof samples, describe_sample};
static const opdock_extension sampling = {sizeof sampling, OPDOCK_EXT_SAMPLES, &samples};
static const opdock_extension* extensions[] = {&sampling, NULL};

#define STRETCH_OP(op_name, inputs_used, output, gradient_name)                                                      \
  {                                                                                                                  \
    .struct_size = sizeof(opdock_op), .name = (op_name), .doc = DOC, .input_count = (inputs_used), .inputs = inputs, \
    .output_count = 1, .outputs = (const opdock_port* const[]){PORT(output, OUTPUT_FLAGS)}, .attribute_count = 1,    \
    .attributes = attributes, .infer = infer, .gradient = (gradient_name), .kernel_count = 1, .kernels = kernels,    \
    .example_count = 1, .examples = examples, .extension_count = 1, .extensions = extensions                         \
  }

static opdock_op forward = STRETCH_OP(OP, 1, "Out", OP "_grad");
static opdock_op backward = STRETCH_OP(OP "_grad", 2, INPUT "@GRAD", NULL);
static const opdock_op* ops[] = {&forward, &backward};

static opdock_plugin plugin = {.struct_size = sizeof plugin,
                               .abi_version = OPDOCK_ABI_VERSION,
                               .oldest_abi_version = OLDEST_ABI,
                               .version_major = MAJOR,
                               .version_minor = MINOR,
                               .name = NAME,
                               .doc = DOC,
                               .op_count = 2,
                               .ops = ops,
                               .prepare = prepare,
                               .release = release};

OPDOCK_EXPORT const opdock_plugin* ENTRY(void) {
  IN_ENTRY;
  return &plugin;
}
