/* The opdock host, for programs in any language. C99. Link libopdock.so: the CMake target is opdock::c, and
 * pkg-config knows it as opdock.
 *
 * Rules for the whole header:
 *   - A function that can fail returns a status, and writes its reason to `error` unless that is NULL. It sets its
 *     results only on OPDOCK_OK, and leaves every handle usable. No exception crosses the boundary.
 *   - A handle is the caller's until it is given to its destroy function, which also takes NULL. Handles may be
 *     destroyed in any order; what outlives its host no longer reloads.
 *   - Any threads may use a handle at once, unless its comment says otherwise. None may use it during its destruction.
 *   - Whatever a function is passed is the caller's, and is lent until that function returns.
 *   - A struct starts with struct_size, which the caller sets to sizeof the struct. Zero is every field's default.
 *   - Strings are UTF-8 and end in a zero byte. A device is named "cpu", "cuda" or "cuda:N", and NULL is the CPU.
 *   - A tensor is a DLTensor that is dense and row-major, with one lane. Its dtype is a float of 16, 32 or 64 bits, a
 *     bfloat of 16, an int of 32 or 64, or a bool of 8. To use a later dlpack.h, include it first.
 */
#ifndef OPDOCK_OPDOCK_H
#define OPDOCK_OPDOCK_H

#include <opdock/plugin.h>

#include "dlpack/dlpack.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { OPDOCK_DLPACK_BOOL = 6 }; /* kDLBool, which an older dlpack.h lacks. */

/* ---- Results ---------------------------------------------------------------------------------------------------- */

/* An opdock_status is OPDOCK_OK; or OPDOCK_BAD_DATA, for an element that breaks one of an op's rules; or one of these.
 */
enum {
  OPDOCK_PLUGIN_FAILURE = OPDOCK_FAILED, /* A plugin failed on a call that it had accepted. */
  OPDOCK_BAD_CALL = 3,                   /* A name, dtype, shape, attribute or pointer that is not taken. */
  OPDOCK_BAD_FILE = 4,                   /* A file is malformed, or cannot be read. */
  OPDOCK_NOT_FOUND = 5,                  /* A file, op or version is not there. */
  OPDOCK_LIMIT = 6,                      /* A stated limit, or one of the system's. */
  OPDOCK_OUT_OF_MEMORY = 7,
  OPDOCK_DEVICE_FAILURE = 8 /* A GPU is missing, busy or lost. */
};

/* These two return constants, such as "1.0.0" and "bad_call". */
OPDOCK_EXPORT const char* opdock_version(void);
OPDOCK_EXPORT const char* opdock_status_name(opdock_status status);

/* For the JSON that the describe functions give, which is the caller's. */
OPDOCK_EXPORT void opdock_json_destroy(char* json);

/* ---- The host: finds plugins, and keeps them up to date --------------------------------------------------------- */

typedef struct opdock_host opdock_host;

typedef struct opdock_host_options {
  uint32_t struct_size;
  int32_t threads; /* For kernels. Zero is one for each core. */
  int32_t allow_world_writable_plugins;
  const char* home; /* Where opdock is installed. By default, it is found from the library's own path. */
} opdock_host_options;

/* It searches OPDOCK_PLUGIN_PATH, and then opdock's own plugins. `options` may be NULL. */
OPDOCK_EXPORT opdock_status opdock_host_create(const opdock_host_options* options, opdock_host** host,
                                               opdock_error* error);
/* Waits for the watching thread, so a listener must not call it. */
OPDOCK_EXPORT void opdock_host_destroy(opdock_host* host);

/* Puts a folder or file at the front of the search path. It fails for a place that is missing or is a bad file, though
 * a bad file stays on the path, and loads once it is mended. */
OPDOCK_EXPORT opdock_status opdock_host_add_plugins(opdock_host* host, const char* place, opdock_error* error);
/* What `opdock list --json` prints: each plugin, and each file that was skipped, with the reason. */
OPDOCK_EXPORT opdock_status opdock_host_describe(opdock_host* host, char** json, opdock_error* error);

/* Looks at every plugin and pipeline file now, and swaps in what changed. A bad file is an event, and no failure. */
OPDOCK_EXPORT opdock_status opdock_host_reload(opdock_host* host, opdock_error* error);
/* Does that on a thread of the host's whenever something changes. A forked child does not inherit the thread. */
OPDOCK_EXPORT opdock_status opdock_host_watch(opdock_host* host, opdock_error* error);
/* Waits for that thread, so a listener must not call it. */
OPDOCK_EXPORT opdock_status opdock_host_unwatch(opdock_host* host, opdock_error* error);

/* It is called for one event at a time, on the thread that loads or reloads, and may use the host. The strings are
 * lent. `kind` is "loaded", "rejected", "removed", "swapped", "rolled_back" or "unloaded"; only a pipeline is said to
 * be swapped or rolled back. */
typedef void (*opdock_listener)(void* context, const char* kind, const char* file, const char* message);
/* Replaces the host's listener; NULL is none. Once it returns, no other thread is inside the earlier one. */
OPDOCK_EXPORT opdock_status opdock_host_set_listener(opdock_host* host, opdock_listener listener, void* context,
                                                     opdock_error* error);

/* ---- Ops -------------------------------------------------------------------------------------------------------- */

/* An op that follows reloads. It takes another version only if that could not break a call. */
typedef struct opdock_live_op opdock_live_op;
/* One version of an op, which stays loaded while the handle lives. */
typedef struct opdock_pinned_op opdock_pinned_op;

/* `version` is "1", "1.2" or "1.2.3". With NULL, it takes the newest, and stays within that major version. */
OPDOCK_EXPORT opdock_status opdock_live_op_create(opdock_host* host, const char* name, const char* version,
                                                  opdock_live_op** op, opdock_error* error);
OPDOCK_EXPORT void opdock_live_op_destroy(opdock_live_op* op);
/* Its present version. Pin one for each forward pass and its backward pass, so that no swap comes between them. It
 * never waits for a reload. */
OPDOCK_EXPORT opdock_status opdock_live_op_pin(opdock_live_op* op, opdock_pinned_op** pinned, opdock_error* error);
/* The work that the handle queued on a GPU must have ended. */
OPDOCK_EXPORT void opdock_pinned_op_destroy(opdock_pinned_op* op);

/* The gradient op of that same version, as a handle of its own. Call it with the attributes of the forward call, and
 * with these as inputs: that call's inputs and outputs, and as "P@GRAD" the gradient that arrives at the output P. It
 * takes those that it needs. Its output "P@GRAD" is the gradient of the input P. */
OPDOCK_EXPORT opdock_status opdock_pinned_op_gradient(const opdock_pinned_op* op, opdock_pinned_op** gradient,
                                                      opdock_error* error);
/* Such as "1.2.0". It is the handle's. */
OPDOCK_EXPORT const char* opdock_pinned_op_version(const opdock_pinned_op* op);
/* What `opdock describe --json` prints: its ports, attributes, kernels and examples. */
OPDOCK_EXPORT opdock_status opdock_pinned_op_describe(const opdock_pinned_op* op, char** json, opdock_error* error);

typedef struct opdock_named_tensor {
  const char* name;
  const DLTensor* tensor; /* Among an op's inputs, NULL is one that is left out. */
} opdock_named_tensor;

typedef struct opdock_named_value {
  const char* name;
  const opdock_value* value;
} opdock_named_value;

/* One call, with each list in any order. All tensors lie on one device, which is where the call runs. */
typedef struct opdock_arguments {
  uint32_t struct_size;
  size_t input_count;
  const opdock_named_tensor* inputs;
  size_t attribute_count;
  const opdock_named_value* attributes;
  size_t output_count; /* Those that are wanted, and all that are not optional. They overlap nothing. */
  const opdock_named_tensor* outputs;
  void* workspace; /* Aligned to OPDOCK_WORKSPACE_ALIGNMENT. On the CPU it may be NULL, and the call then allocates. */
  uint64_t workspace_size;
  void* stream; /* A GPU's cudaStream_t. */
} opdock_arguments;

enum { OPDOCK_MOST_AXES = 16 };

/* Describes one output for these inputs and attributes, and reads no data and no other argument. `tensor->shape` must
 * have room for OPDOCK_MOST_AXES. It sets all fields but that pointer and `data`. */
OPDOCK_EXPORT opdock_status opdock_pinned_op_infer(opdock_pinned_op* op, const opdock_arguments* arguments,
                                                   const char* output, DLTensor* tensor, opdock_error* error);
/* The workspace that this call needs. It reads no data. */
OPDOCK_EXPORT opdock_status opdock_pinned_op_workspace_size(opdock_pinned_op* op, const opdock_arguments* arguments,
                                                            uint64_t* bytes, opdock_error* error);
/* Overwrites the outputs, also those that accumulate. They hold junk after a failure. On a GPU it only queues the work
 * on the stream, and the memory must live until that has ended; a graph can capture any call but the handle's first
 * there. */
OPDOCK_EXPORT opdock_status opdock_pinned_op_call(opdock_pinned_op* op, const opdock_arguments* arguments,
                                                  opdock_error* error);
/* A call on a GPU gives NaN for bad data, and cannot report it. Once the handle's queued work has ended, this returns
 * the first such OPDOCK_BAD_DATA since it was last called. */
OPDOCK_EXPORT opdock_status opdock_pinned_op_take_gpu_fault(opdock_pinned_op* op, opdock_error* error);

/* ---- Pipelines -------------------------------------------------------------------------------------------------- */

/* A planned pipeline. It follows its host's reloads. */
typedef struct opdock_pipeline opdock_pipeline;
/* The buffers to run one with. One thread at a time may use it. */
typedef struct opdock_session opdock_session;

/* From a file, whose edits it follows; or from text, whose plugin paths are relative to the working folder. */
OPDOCK_EXPORT opdock_status opdock_pipeline_load(opdock_host* host, const char* file, const char* device,
                                                 opdock_pipeline** pipeline, opdock_error* error);
OPDOCK_EXPORT opdock_status opdock_pipeline_parse(opdock_host* host, const char* json, const char* device,
                                                  opdock_pipeline** pipeline, opdock_error* error);
OPDOCK_EXPORT void opdock_pipeline_destroy(opdock_pipeline* pipeline);
/* Lists of "inputs", "constants" and "outputs", each with "name", "dtype" and "shape", where -1 is an axis that the
 * data decides; and of "nodes", each with "op", "version" and "file". */
OPDOCK_EXPORT opdock_status opdock_pipeline_describe(const opdock_pipeline* pipeline, char** json, opdock_error* error);

OPDOCK_EXPORT opdock_status opdock_session_create(const opdock_pipeline* pipeline, opdock_session** session,
                                                  opdock_error* error);
OPDOCK_EXPORT void opdock_session_destroy(opdock_session* session);
/* Runs on one version of each op, and waits for the device. Inputs may lie on any device, and the work that writes
 * them must have ended. Undeclared ones are ignored. */
OPDOCK_EXPORT opdock_status opdock_session_run(opdock_session* session, size_t input_count,
                                               const opdock_named_tensor* inputs, opdock_error* error);
/* An output of the last run, on the pipeline's device. It is the session's, and lasts through the start of the next
 * run, so it may be an input of that. */
OPDOCK_EXPORT opdock_status opdock_session_output(opdock_session* session, const char* name, const DLTensor** tensor,
                                                  opdock_error* error);

/* ---- Trained models --------------------------------------------------------------------------------------------- */

/* A file from `opdock train`. Its plugins and its file reload. */
typedef struct opdock_model opdock_model;
typedef struct opdock_predictions opdock_predictions;

/* It follows its host's reloads, so one prediction may come from a newer file than the one before. */
OPDOCK_EXPORT opdock_status opdock_model_load(opdock_host* host, const char* file, const char* device,
                                              opdock_model** model, opdock_error* error);
OPDOCK_EXPORT void opdock_model_destroy(opdock_model* model);
/* As in `opdock describe --json`: a list of "columns", each with "name" and "is_number"; "predicts", which is "number",
 * "class" or "spans"; and the list "classes". Also the booleans "takes_offsets" and "gives_probabilities". */
OPDOCK_EXPORT opdock_status opdock_model_describe(const opdock_model* model, char** json, opdock_error* error);

/* It has either texts or numbers, one for each row. NULL among the texts and NaN among the numbers are empty cells. */
typedef struct opdock_column {
  const char* name;
  const char* const* texts;
  const double* numbers;
} opdock_column;

typedef struct opdock_rows {
  uint32_t struct_size;
  size_t row_count;    /* At least 1, in each sentence or query too. */
  size_t column_count; /* Those that the model does not read are ignored. A missing feature of SVMlight is zero. */
  const opdock_column* columns;
  size_t offset_count;    /* With none, the rows are one sentence or query. A model that takes none ignores them. */
  const int64_t* offsets; /* Where each sentence or query starts, and then row_count. */
} opdock_rows;

OPDOCK_EXPORT opdock_status opdock_model_predict(const opdock_model* model, const opdock_rows* rows,
                                                 opdock_predictions** predictions, opdock_error* error);
OPDOCK_EXPORT void opdock_predictions_destroy(opdock_predictions* predictions);
/* Each is the handle's, with an entry for each row, or NULL if the model gives no such thing. It gives either labels or
 * numbers. A probability is that of the row's predicted label. */
OPDOCK_EXPORT const char* const* opdock_predictions_labels(const opdock_predictions* predictions);
OPDOCK_EXPORT const double* opdock_predictions_numbers(const opdock_predictions* predictions);
OPDOCK_EXPORT const double* opdock_predictions_probabilities(const opdock_predictions* predictions);
/* The handle's text, which says why the rows may not be what was meant, such as whole sentences where tokens belong.
 * It is NULL if they raised no doubt. */
OPDOCK_EXPORT const char* opdock_predictions_warning(const opdock_predictions* predictions);

#ifdef __cplusplus
}
#endif

#endif /* OPDOCK_OPDOCK_H */
