#include "core/backend.h"

namespace opdock {

const Backend* cuda_backend() { return nullptr; }

}  // namespace opdock
