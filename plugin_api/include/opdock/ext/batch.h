/* An op's extension that says how many calls of it can be made as one, as a framework's vmap wants. The rules at the
 * top of plugin.h hold here too. */
#ifndef OPDOCK_EXT_BATCH_H
#define OPDOCK_EXT_BATCH_H

#include <opdock/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The name of an opdock_extension whose table is an opdock_batch. */
#define OPDOCK_EXT_BATCH "opdock.batch/1"

/* It speaks of calls whose string attribute "reduction", if the op has one, is "none". "sum" must give the sum of the
 * first output's elements. A port "P@GRAD" of the op's gradient ops is batched or shared as P is. Ports are given by a
 * bit for each position. A call that uses a port which is in none of the three sets has no batch. */
typedef struct opdock_batch {
  uint32_t struct_size;
  /* If the first input has this rank, the first axis of each batched port counts items that do not affect each other.
   * 0 says that calls of any rank may be stacked along a new first axis instead. An integer attribute named "axis"
   * then grows by 1, unless it is negative. */
  uint32_t rank;
  uint64_t batched_inputs;
  uint64_t batched_outputs;
  uint64_t shared_inputs; /* All items use the whole of these. */
  /* Not 0 if the reduction "mean" gives that sum over the number of those elements, when there are any. */
  uint64_t has_plain_mean;
} opdock_batch;

#ifdef __cplusplus
}
#endif

#endif /* OPDOCK_EXT_BATCH_H */
