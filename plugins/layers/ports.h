// The positions of the ports, for the schemas and the kernels. A gradient op's inputs end with the upstream gradient.
#pragma once

namespace dense {
enum Input { kX, kWeight, kBias, kUpstream };
}

namespace sparse {
enum Input { kTable, kIds, kUpstream };
}
