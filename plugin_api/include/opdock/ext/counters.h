/* A host's extension that lets a kernel count what it did, such as how many inputs took a slow path.
 * The rules at the top of plugin.h hold here too. */
#ifndef OPDOCK_EXT_COUNTERS_H
#define OPDOCK_EXT_COUNTERS_H

#include <opdock/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The name to give opdock_call's find_extension. It returns an opdock_counters if this call is counted, or NULL. */
#define OPDOCK_EXT_COUNTERS "opdock.counters/1"

typedef struct opdock_counters {
  uint32_t struct_size;
  /* The op's counter of that name, or NULL if the host has no room for another. Only the thread that was given the
   * call may ask. The counter lies in the memory of the call's device, and lives until the call's work has ended.
   * A kernel may only add to it, and must do that atomically if it has several threads. */
  uint64_t* (*find)(const opdock_call* call, const char* name);
} opdock_counters;

#ifdef __cplusplus
}
#endif

#endif /* OPDOCK_EXT_COUNTERS_H */
