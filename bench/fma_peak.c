/* Prints the GFLOP/s of one core's fused multiply-adds in float32, on vectors of BYTES bytes. */
#include <stdio.h>
#include <time.h>

typedef float Vector __attribute__((vector_size(BYTES)));
enum { kSums = 12, kRounds = 20000000 };

static double seconds(void) {
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(int count, char** words) {
  (void)words;
  const Vector half = (Vector){0} + 0.5F / (float)count;
  Vector sums[kSums];
#pragma GCC unroll 12
  for (int at = 0; at < kSums; ++at) sums[at] = half + (float)at;
  const double start = seconds();
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (int at = 0; at < kSums; ++at) sums[at] = sums[at] * half + half;
  }
  Vector total = half;
#pragma GCC unroll 12
  for (int at = 0; at < kSums; ++at) total += sums[at];
  const volatile Vector kept = total;
  (void)kept;
  printf("%f\n", 2e-9 * kRounds * kSums * BYTES / sizeof(float) / (seconds() - start));
  return 0;
}
