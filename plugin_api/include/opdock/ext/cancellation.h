/* A host's extension that tells a long kernel when nobody wants its result any more, as when a client has gone.
 * The rules at the top of plugin.h hold here too. */
#ifndef OPDOCK_EXT_CANCELLATION_H
#define OPDOCK_EXT_CANCELLATION_H

#include <opdock/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The name to give opdock_call's find_extension, which returns an opdock_cancellation, or NULL. */
#define OPDOCK_EXT_CANCELLATION "opdock.cancellation/1"

typedef struct opdock_cancellation {
  uint32_t struct_size;
  /* From any thread, and cheap enough for each task. Once it has returned anything but zero, it always will in this
   * call. The kernel may then skip its remaining work, and return OPDOCK_OK: the host discards the outputs. */
  int32_t (*is_cancelled)(const opdock_call* call);
} opdock_cancellation;

#ifdef __cplusplus
}
#endif

#endif /* OPDOCK_EXT_CANCELLATION_H */
