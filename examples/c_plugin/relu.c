/* A whole plugin in C99, with the header alone:
 *   cc -std=c99 -shared -fPIC -fvisibility=hidden -I DIR/include relu.c -o relu.so */
#include <opdock/plugin.h>

static opdock_status infer(const opdock_inference* inference) {
  const opdock_tensor* x = inference->inputs[0];
  inference->set_output(inference, 0, x->dtype, x->rank);
  for (uint32_t axis = 0; axis < x->rank; ++axis) inference->set_dim(inference, 0, axis, 0, axis, 0);
  return OPDOCK_OK;
}

static opdock_status run(const opdock_call* call) {
  const opdock_tensor* x = call->inputs[0];
  const float* in = x->data;
  float* out = call->outputs[0]->data;
  int64_t size = 1;
  for (uint32_t axis = 0; axis < x->rank; ++axis) size *= x->shape[axis];
  for (int64_t at = 0; at < size; ++at) out[at] = in[at] < 0 ? 0 : in[at];
  return OPDOCK_OK;
}

static const opdock_port x_port = {sizeof x_port, 0, "X", "Any numbers.", OPDOCK_DTYPE_BIT(OPDOCK_FLOAT32)};
static const opdock_port out_port = {sizeof out_port, 0, "Out", "max(X, 0).", OPDOCK_DTYPE_BIT(OPDOCK_FLOAT32)};
static const opdock_kernel kernel = {sizeof kernel, OPDOCK_CPU, OPDOCK_FLOAT32, OPDOCK_ISA_BASELINE, NULL, run};

static const int64_t example_shape[] = {2};
static const opdock_tensor given = {sizeof given, OPDOCK_FLOAT64, 1, example_shape, (double[]){-1, 2}};
static const opdock_tensor expected = {sizeof expected, OPDOCK_FLOAT64, 1, example_shape, (double[]){0, 2}};
static const opdock_example example = {
    .struct_size = sizeof example,
    .doc = "one of each sign",
    .inputs = (const opdock_tensor* const[]){&given},
    .outputs = (const opdock_tensor* const[]){&expected},
};

static const opdock_op relu = {
    .struct_size = sizeof relu,
    .name = "relu",
    .doc = "Replaces negative numbers by 0.",
    .input_count = 1,
    .inputs = (const opdock_port* const[]){&x_port},
    .output_count = 1,
    .outputs = (const opdock_port* const[]){&out_port},
    .infer = infer,
    .kernel_count = 1,
    .kernels = (const opdock_kernel* const[]){&kernel},
    .example_count = 1,
    .examples = (const opdock_example* const[]){&example},
};

static const opdock_plugin plugin = {
    .struct_size = sizeof plugin,
    .abi_version = OPDOCK_ABI_VERSION,
    .oldest_abi_version = 1,
    .version_major = 1,
    .name = "relu",
    .doc = "An example in C.",
    .op_count = 1,
    .ops = (const opdock_op* const[]){&relu},
};

const opdock_plugin* opdock_plugin_entry(void) { return &plugin; }
