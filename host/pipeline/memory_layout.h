// Packs buffers into one block, so that those which are never alive together share bytes.
#pragma once

#include <cstddef>
#include <vector>

namespace opdock {

struct Lifetime {
  size_t bytes = 0;
  int first_step = 0;
  int last_step = 0;
  size_t offset = 0;  ///< Set by lay_out.
};

/// Returns the block's size.
size_t lay_out(std::vector<Lifetime>& buffers);

}  // namespace opdock
