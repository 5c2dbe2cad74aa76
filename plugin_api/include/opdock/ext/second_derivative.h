/* A gradient op's extension that gives it a gradient op of its own. That op is not among the plugin's ops, because a
 * host that knows no second derivatives would refuse its port names. The rules at the top of plugin.h hold here too. */
#ifndef OPDOCK_EXT_SECOND_DERIVATIVE_H
#define OPDOCK_EXT_SECOND_DERIVATIVE_H

#include <opdock/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The name of an opdock_extension whose table is an opdock_second_derivative. */
#define OPDOCK_EXT_SECOND_DERIVATIVE "opdock.second_derivative/1"

typedef struct opdock_second_derivative {
  uint32_t struct_size;
  /* It lives as long as the plugin's tables, and needs no examples. Its ports are named as opdock_op::gradient says,
   * with the gradient op as "this op". So, for an op from X to Out:
   *   the inputs  "X" and "Out@GRAD"  are the gradient op's own;
   *   an input    "X@GRAD@GRAD"       is the gradient that arrives at X@GRAD, and counts as zeros if it is absent;
   *   an output   "X@GRAD"            is that input times the second derivative, weighted by Out@GRAD;
   *   an output   "Out@GRAD@GRAD"     is that input times the first derivative.
   * No gradient flows through a loss that the gradient op also gives. */
  const opdock_op* op;
} opdock_second_derivative;

#ifdef __cplusplus
}
#endif

#endif /* OPDOCK_EXT_SECOND_DERIVATIVE_H */
