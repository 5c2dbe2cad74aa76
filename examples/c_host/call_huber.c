/* Loads huber_loss.so and calls it from C99, with the header alone:
 *   cc -std=c99 -I DIR/include call_huber.c -ldl -o call_huber && ./call_huber DIR/lib/opdock/plugins/huber_loss.so */
/* NOLINTNEXTLINE(bugprone-reserved-identifier): POSIX names it. */
#define _POSIX_C_SOURCE 200112L
#include <dlfcn.h>
#include <opdock/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 3, MOST_PORTS = 16 };

static char message[256];
static opdock_error error = {sizeof error, sizeof message, message};

static void require(int condition, const char* reason) {
  if (condition) return;
  fprintf(stderr, "%s\n", reason);
  exit(1);
}

static void on_this_thread(const opdock_call* call, int64_t count, opdock_task task, void* context) {
  (void)call;
  for (int64_t index = 0; index < count; ++index) task(context, index, 0);
}

static const void* no_extension(const opdock_call* call, const char* name) {
  (void)call, (void)name;
  return NULL;
}

/* This program knows that the loss is shaped like its inputs. It runs inference only to have them checked. */
static void ignore_output(const opdock_inference* self, uint32_t output, opdock_dtype dtype, uint32_t rank) {
  (void)self, (void)output, (void)dtype, (void)rank;
}
static void ignore_dim(const opdock_inference* self, uint32_t output, uint32_t axis, int32_t input, uint32_t input_axis,
                       int64_t plus) {
  (void)self, (void)output, (void)axis, (void)input, (void)input_axis, (void)plus;
}

static const opdock_op* find_op(const opdock_plugin* plugin, const char* name) {
  for (size_t at = 0; at < plugin->op_count; ++at) {
    if (strcmp(plugin->ops[at]->name, name) == 0) return plugin->ops[at];
  }
  return NULL;
}

static const opdock_kernel* find_kernel(const opdock_op* op) {
  for (size_t at = 0; at < op->kernel_count; ++at) {
    const opdock_kernel* kernel = op->kernels[at];
    if (kernel->device == OPDOCK_CPU && kernel->dtype == OPDOCK_FLOAT32 && kernel->isa == OPDOCK_ISA_BASELINE)
      return kernel;
  }
  return NULL;
}

static void print_losses(const opdock_op* op, const opdock_kernel* kernel) {
  const int64_t shape[] = {SIZE};
  opdock_tensor x = {sizeof x, OPDOCK_FLOAT32, 1, shape, NULL};
  opdock_tensor y = x;
  opdock_tensor out = x;
  const opdock_tensor* inputs[MOST_PORTS] = {&x, &y};
  const opdock_tensor* outputs[MOST_PORTS] = {&out};
  const opdock_value* attributes[MOST_PORTS];
  for (size_t at = 0; at < op->attribute_count; ++at) attributes[at] = op->attributes[at]->default_value;

  const opdock_inference inference = {sizeof inference, op,   inputs,        attributes,
                                      &error,           NULL, ignore_output, ignore_dim};
  require(op->infer(&inference) == OPDOCK_OK, message);

  opdock_fault fault = {.struct_size = sizeof fault};
  opdock_call call = {.struct_size = sizeof call,
                      .thread_count = 1,
                      .op = op,
                      .inputs = inputs,
                      .outputs = outputs,
                      .attributes = attributes,
                      .fault = &fault,
                      .error = &error,
                      .parallel_for = on_this_thread,
                      .find_extension = no_extension};
  require(!kernel->workspace || kernel->workspace(&call, &call.workspace_size) == OPDOCK_OK, message);
  require(posix_memalign(&call.workspace, OPDOCK_WORKSPACE_ALIGNMENT, call.workspace_size) == 0, "out of memory");

  float losses[SIZE];
  x.data = (float[SIZE]){0, 0, 0};
  y.data = (float[SIZE]){0.5F, 1, -4};
  out.data = losses;
  require(kernel->run(&call) == OPDOCK_OK, message);
  printf("%g %g %g\n", losses[0], losses[1], losses[2]);
  free(call.workspace);
}

int main(int count, char** words) {
  require(count == 2, "usage: call_huber PATH/huber_loss.so");
  void* library = dlopen(words[1], RTLD_NOW | RTLD_LOCAL);
  if (!library) require(0, dlerror());
  const opdock_plugin* (*entry)(void) = NULL;
  *(void**)&entry = dlsym(library, "opdock_plugin_entry");
  const opdock_plugin* plugin = entry ? entry() : NULL;
  require(plugin && plugin->oldest_abi_version <= OPDOCK_ABI_VERSION, "that is no plugin for this ABI");
  const opdock_op* op = find_op(plugin, "huber_loss");
  require(op && find_kernel(op), "it has no huber_loss for float32");

  const opdock_device_context cpu = {sizeof cpu, OPDOCK_CPU, 0, &error};
  require(!plugin->prepare || plugin->prepare(&cpu) == OPDOCK_OK, message);
  print_losses(op, find_kernel(op));
  if (plugin->release) plugin->release(&cpu);
  return dlclose(library);
}
