/* The opdock plugin ABI: everything that a host and a plugin share. C99.
 *
 * A plugin is a shared library that exports opdock_plugin_entry and links nothing of the host.
 *
 * Rules for the whole header:
 *   - A struct starts with struct_size, which its writer sets to sizeof the struct. Structs grow only at the end, so
 *     arrays hold pointers. A reader ignores bytes that it does not know, and takes absent fields as zero.
 *   - Tables are the plugin's. They never change, and live until the library is unloaded.
 *   - Whatever a function is passed is the host's, and is lent until that function returns.
 *   - No exception, allocation or thread crosses the boundary.
 *   - Strings are UTF-8 and end in a zero byte.
 */
#ifndef OPDOCK_PLUGIN_H
#define OPDOCK_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPDOCK_ABI_VERSION 1

/* ---- Results ---------------------------------------------------------------------------------------------------- */

typedef int32_t opdock_status;
enum {
  OPDOCK_OK = 0,
  OPDOCK_FAILED = 1,  /* The reason is in the opdock_error. */
  OPDOCK_BAD_DATA = 2 /* CPU kernels only. The reason is in the opdock_fault. */
};

/* Where a failing function writes its reason: at most `capacity` bytes, the closing zero included. */
typedef struct opdock_error {
  uint32_t struct_size;
  uint32_t capacity;
  char* message;
} opdock_error;

/* The status record: one bad element of an input, in plain numbers, so that device code can report it.
 * It lies in the memory of the kernel's device. The host clears it; a kernel only raises it, or replaces it with a
 * fault at a lower position. On a GPU the host reads it at its next synchronisation. */
typedef struct opdock_fault {
  uint32_t struct_size;
  uint32_t lock;    /* Zero when free. For a kernel's threads to take turns; the host ignores it. */
  uint32_t raised;  /* Zero while the record is clear. */
  uint32_t input;   /* Index into the op's inputs. */
  int64_t position; /* Index of the element, counted through the whole tensor. */
  int64_t value;
  int64_t limit; /* Stands in for "{}" in the rule's text. */
  uint64_t rule; /* Index into the op's rules. */
} opdock_fault;

/* ---- Tensors and attribute values ------------------------------------------------------------------------------- */

typedef int32_t opdock_dtype;
enum {
  OPDOCK_FLOAT32 = 1,
  OPDOCK_FLOAT64 = 2,
  OPDOCK_FLOAT16 = 3,
  OPDOCK_BFLOAT16 = 4,
  OPDOCK_INT32 = 5,
  OPDOCK_INT64 = 6,
  OPDOCK_BOOL = 7 /* One byte; anything but zero is true. */
};
#define OPDOCK_DTYPE_BIT(dtype) ((uint64_t)1 << (dtype))

enum { OPDOCK_UNKNOWN_DIM = -1 };

/* Dense, row-major, and aligned only to one element. A scalar has rank 0. With no elements, data may be NULL. */
typedef struct opdock_tensor {
  uint32_t struct_size;
  opdock_dtype dtype;
  uint32_t rank;
  const int64_t* shape; /* Always in host memory. */
  void* data;
} opdock_tensor;

typedef int32_t opdock_value_type;
enum {
  OPDOCK_VALUE_DOUBLE = 1,      /* real */
  OPDOCK_VALUE_INT64 = 2,       /* integer */
  OPDOCK_VALUE_BOOL = 3,        /* integer, 0 or 1 */
  OPDOCK_VALUE_STRING = 4,      /* string; where the attribute has choices, the host also sets integer to its index */
  OPDOCK_VALUE_DOUBLE_LIST = 5, /* count, reals */
  OPDOCK_VALUE_INT64_LIST = 6,  /* count, integers */
  OPDOCK_VALUE_STRING_LIST = 7  /* count, strings */
};

typedef struct opdock_value {
  uint32_t struct_size;
  opdock_value_type type;
  double real;
  int64_t integer;
  const char* string;
  size_t count;
  const double* reals;
  const int64_t* integers;
  const char* const* strings;
} opdock_value;

/* ---- Shape inference -------------------------------------------------------------------------------------------- */

enum {
  OPDOCK_DIM_CONSTANT = -1, /* The dimension is `plus`. */
  OPDOCK_DIM_ASK_AGAIN = -2 /* It cannot be told until the inputs' shapes are known. */
};

/* In this struct and in opdock_call, each array is as long as the op's own list, and in its order. An optional input
 * that is absent is NULL, and so is an attribute with neither a value nor a default. The host has already checked
 * dtypes against the ports, and values against their ranges and choices. */
typedef struct opdock_inference opdock_inference;
struct opdock_inference {
  uint32_t struct_size;
  const struct opdock_op* op;
  const opdock_tensor* const* inputs; /* data is NULL, and any dimension may be OPDOCK_UNKNOWN_DIM. */
  const opdock_value* const* attributes;
  opdock_error* error;
  void* host_data;

  /* Gives an output's dtype and rank. Call these two on the thread that was passed `self`. Neither can fail: the
   * host reports a misuse after infer returns. */
  void (*set_output)(const opdock_inference* self, uint32_t output, opdock_dtype dtype, uint32_t rank);
  /* Gives one of that output's dimensions, as "input_axis of input, plus a constant", so that a host with symbolic
   * shapes can follow it. `input` is an index into inputs, or one of OPDOCK_DIM_*. */
  void (*set_dim)(const opdock_inference* self, uint32_t output, uint32_t axis, int32_t input, uint32_t input_axis,
                  int64_t plus);
};

/* ---- Kernels ---------------------------------------------------------------------------------------------------- */

typedef int32_t opdock_device;
enum { OPDOCK_CPU = 1, OPDOCK_CUDA = 2 };

typedef int32_t opdock_isa;
enum {
  OPDOCK_ISA_BASELINE = 0, /* x86-64 with SSSE3, or 64-bit Arm with NEON. Also the value for a GPU kernel. */
  OPDOCK_ISA_AVX2 = 1,     /* with FMA, F16C, BMI and BMI2 */
  OPDOCK_ISA_AVX512 = 2    /* F, VL, DQ and BW */
};

enum { OPDOCK_WORKSPACE_ALIGNMENT = 64 };

/* `worker` is below thread_count, and no two tasks of one call have the same one at the same time. */
typedef void (*opdock_task)(void* context, int64_t index, uint32_t worker);

typedef struct opdock_call opdock_call;
struct opdock_call {
  uint32_t struct_size;
  uint32_t thread_count; /* At least 1. Results must not depend on it. */
  const struct opdock_op* op;
  const opdock_tensor* const* inputs;  /* Read only. Two inputs may share memory. */
  const opdock_tensor* const* outputs; /* Shaped as inferred, and overlapping nothing. NULL if optional and unwanted. */
  const opdock_value* const* attributes;
  void* workspace; /* On the kernel's device. Holds junk, and is not kept between calls. */
  uint64_t workspace_size;
  void* stream; /* A cudaStream_t of the current CUDA device; NULL on the CPU. */
  opdock_fault* fault;
  opdock_error* error;
  void* host_data;

  /* Runs task for each index in [0, count), in any order, on this thread and the host's, and returns when all have
   * ended. Call it on the thread that was passed `self`, and not from a task. It cannot fail. */
  void (*parallel_for)(const opdock_call* self, int64_t count, opdock_task task, void* context);
  /* Returns the host's table for an optional feature, which outlives the call, or NULL. From any thread. */
  const void* (*find_extension)(const opdock_call* self, const char* name);
};

/* Both functions are re-entrant: any threads may call them at once, always after infer accepted these shapes. */
typedef struct opdock_kernel {
  uint32_t struct_size;
  opdock_device device;
  opdock_dtype dtype; /* That of the op's first input. */
  opdock_isa isa;     /* The host takes the highest that the machine runs. */

  /* Stores the bytes of workspace that run needs, from shapes, attributes and thread_count alone: every data pointer,
   * the workspace and the stream are NULL. A failure refuses the call. May be NULL, for none. */
  opdock_status (*workspace)(const opdock_call* call, uint64_t* bytes);
  /* Writes every element of each output that is not NULL. After a failure the outputs hold junk, and nothing else
   * has changed.
   * On CUDA it only queues work on the stream, and neither allocates nor synchronises, so a graph can capture it.
   * The host keeps the tensors, workspace and fault alive until that work ends. Bad data then raises the fault and
   * gives NaN where it matters, while run itself returns OPDOCK_OK. */
  opdock_status (*run)(const opdock_call* call);
} opdock_kernel;

/* ---- Tables ----------------------------------------------------------------------------------------------------- */

/* An optional feature. A host skips a name that it does not know. Each has a header of its own in opdock/ext/. */
typedef struct opdock_extension {
  uint32_t struct_size;
  const char* name;
  const void* table;
} opdock_extension;

enum {
  OPDOCK_PORT_OPTIONAL = 1,     /* May be NULL in a call. */
  OPDOCK_PORT_INTERMEDIATE = 2, /* An output that is a by-product. No gradient flows through it. */
  OPDOCK_PORT_ACCUMULATES = 4   /* An output that the kernel adds into. The host gives it its starting values. */
};

typedef struct opdock_port {
  uint32_t struct_size;
  uint32_t flags;
  const char* name;
  const char* doc;
  uint64_t dtypes; /* OPDOCK_DTYPE_BIT of each that it takes. */
} opdock_port;

enum {
  OPDOCK_ATTRIBUTE_REQUIRED = 1,
  OPDOCK_ATTRIBUTE_ABOVE_MINIMUM = 2, /* The minimum itself is out of range. */
  OPDOCK_ATTRIBUTE_BELOW_MAXIMUM = 4
};

/* A range or a list of choices holds for each element of a list. */
typedef struct opdock_attribute {
  uint32_t struct_size;
  uint32_t flags;
  const char* name;
  const char* doc;
  opdock_value_type type;
  const opdock_value* default_value; /* This and the next two may be NULL. */
  const opdock_value* minimum;
  const opdock_value* maximum;
  size_t choice_count;
  const char* const* choices;
} opdock_attribute;

/* A worked example, which a host runs before it trusts the plugin. The arrays follow the op's lists; NULL stands for
 * an absent input, an output that is not compared, or an attribute's default. Floating tensors are float64 here, and
 * the host converts them for each kernel. */
typedef struct opdock_example {
  uint32_t struct_size;
  const char* doc;
  const opdock_tensor* const* inputs;
  const opdock_tensor* const* outputs;
  const opdock_value* const* attributes;
  double tolerance; /* |got - want| <= tolerance * (1 + |want|); the host widens it to the dtype's own rounding. */
} opdock_example;

typedef struct opdock_op {
  uint32_t struct_size;
  const char* name;
  const char* doc;
  size_t input_count; /* At least 1, and the first is not optional. */
  const opdock_port* const* inputs;
  size_t output_count;
  const opdock_port* const* outputs;
  size_t attribute_count;
  const opdock_attribute* const* attributes;

  /* Checks the inputs against each other, and describes every output, wanted or not, save the gradient of an absent
   * input. It sees no data, keeps nothing, and is re-entrant. After a failure the host discards what was set. */
  opdock_status (*infer)(const opdock_inference* inference);

  /* The name of another op of this plugin, or NULL. That op gets this one's attributes of the same names, and its
   * ports' names say what it reads and gives:
   *   an input  "P"       this op's input or output P; an optional output only if it is computed anyway
   *   an input  "P@GRAD"  the gradient that arrives at this op's output P
   *   an output "P@GRAD"  the gradient of this op's input P
   *   an output "P"       this op's output P, so that a host can get loss and gradient from one pass */
  const char* gradient;

  size_t kernel_count;
  const opdock_kernel* const* kernels;
  size_t rule_count;
  const char* const* rules; /* What data must obey, such as "a label must be in [0, {})". See opdock_fault. */
  size_t example_count;
  const opdock_example* const* examples;
  size_t extension_count;
  const opdock_extension* const* extensions;
  const void* plugin_data; /* For the plugin's own functions; the host ignores it. */
} opdock_op;

typedef struct opdock_device_context {
  uint32_t struct_size;
  opdock_device device;
  int32_t ordinal; /* Which GPU. It is the current CUDA device during the hook. */
  opdock_error* error;
} opdock_device_context;

typedef struct opdock_plugin {
  uint32_t struct_size;
  uint32_t abi_version;        /* OPDOCK_ABI_VERSION when the plugin was built. */
  uint32_t oldest_abi_version; /* The oldest that a host may speak. A flag of a later ABI raises it. */
  uint32_t version_major;
  uint32_t version_minor;
  uint32_t version_patch;
  const char* name;
  const char* doc;
  size_t op_count;
  const opdock_op* const* ops;

  /* Runs once for each device, before the first kernel there, on any thread, and never beside the other hook. Kernels
   * may be running on other devices. After a failure, which must leave nothing to release, the host does not use the
   * plugin on that device. May be NULL. */
  opdock_status (*prepare)(const opdock_device_context* context);
  /* Runs once for each prepare that succeeded, after the last kernel on that device has ended and before the library
   * is unloaded, on any thread. It cannot fail. May be NULL. */
  void (*release)(const opdock_device_context* context);

  size_t extension_count;
  const opdock_extension* const* extensions;
} opdock_plugin;

#if defined(__GNUC__)
#define OPDOCK_EXPORT __attribute__((visibility("default")))
#else
#define OPDOCK_EXPORT
#endif

/* Returns the same tables each time, on any thread, or NULL if they cannot be made; the host then unloads the library.
 * It must run on every machine, so it uses no GPU and no instruction above the baseline. */
OPDOCK_EXPORT const opdock_plugin* opdock_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif /* OPDOCK_PLUGIN_H */
