// Which rows are each query's documents, whether the lists are packed or padded.
#pragma once

#include <opdock/sdk/kernel.h>
#include <opdock/sdk/offsets.h>

OPDOCK_KERNELS_BEGIN

struct Lists {
  int64_t rows;
  int64_t queries;
  int64_t width = 0;  ///< Of a padded list.
  Offsets offsets;
  uint32_t length_port;
  Integers lengths;
  const uint8_t* mask;

  explicit Lists(const Call& call)
      : length_port(call.input_position("Length")),
        lengths(call.input(length_port).integers()),
        mask(call.input("Mask").data<const uint8_t>()) {
    const Tensor scores = call.input("Score");
    const Tensor bounds = call.input("Offsets");
    rows = scores.size();
    queries = bounds ? bounds.size() - 1 : scores.dim(0);
    if (!bounds) width = scores.dim(1);
    offsets = {bounds.integers(), call.input_position("Offsets"), queries, rows};
  }

  OPDOCK_KERNEL_INLINE int64_t begin(int64_t query) const { return offsets ? offsets[query] : query * width; }
  /// Padding lies between this and the next query's beginning.
  OPDOCK_KERNEL_INLINE int64_t end(int64_t query) const {
    return lengths ? query * width + lengths[query] : begin(query + 1);
  }
  OPDOCK_KERNEL_INLINE int64_t query_of(int64_t row) const { return offsets ? offsets.run_of(row) : row / width; }
  OPDOCK_KERNEL_INLINE bool is_masked(int64_t row) const { return mask && mask[row] == 0; }

  OPDOCK_INLINE bool has_bad_length(int64_t query) const { return lengths[query] < 0 || lengths[query] > width; }
  OPDOCK_INLINE Fault length_fault(int64_t query) const {
    return {length_port, kFirstOwnRule, query, lengths[query], width};
  }

  /// For a CPU kernel: throws the first Fault.
  void require_good() const {
    offsets.require_good();
    for (int64_t query = 0; lengths && query < queries; ++query) {
      if (has_bad_length(query)) throw length_fault(query);
    }
  }
};

OPDOCK_KERNELS_END
