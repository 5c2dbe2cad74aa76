/* An op's extension that describes valid random inputs, so that `opdock check` reaches sizes beyond its examples.
 * A gradient op needs none: it is given its op's. The rules at the top of plugin.h hold here too. */
#ifndef OPDOCK_EXT_SAMPLES_H
#define OPDOCK_EXT_SAMPLES_H

#include <opdock/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The name of an opdock_extension whose table is an opdock_samples. */
#define OPDOCK_EXT_SAMPLES "opdock.samples/1"

typedef int32_t opdock_distribution;
enum {
  OPDOCK_NORMAL = 1,   /* with mean a and deviation b */
  OPDOCK_UNIFORM = 2,  /* from a to b */
  OPDOCK_INTEGERS = 3, /* whole numbers from a to b, both included; also for a floating or bool port */
  OPDOCK_OFFSETS = 4   /* whole numbers that start at a, never fall, and end at b */
};

/* Call its functions on the thread that was passed it. None can fail: the host reports a misuse afterwards. */
typedef struct opdock_sampler opdock_sampler;
struct opdock_sampler {
  uint32_t struct_size;
  int64_t size; /* About how many elements the largest input should have. 0 asks for empty ones, if the op takes any. */
  const opdock_op* op;
  void* host_data;

  /* A seeded random number from low to high, both included. */
  int64_t (*choose)(const opdock_sampler* self, int64_t low, int64_t high);
  /* The host makes the elements, and picks the dtype. An input that is never set is absent. Both functions copy
   * what they are passed. */
  void (*set_input)(const opdock_sampler* self, uint32_t input, uint32_t rank, const int64_t* shape,
                    opdock_distribution distribution, double a, double b);
  void (*set_attribute)(const opdock_sampler* self, uint32_t attribute, const opdock_value* value);
};

typedef struct opdock_samples {
  uint32_t struct_size;
  /* Describes one call that the op accepts. It keeps nothing, and is re-entrant. */
  void (*describe)(const opdock_sampler* sampler);
} opdock_samples;

#ifdef __cplusplus
}
#endif

#endif /* OPDOCK_EXT_SAMPLES_H */
