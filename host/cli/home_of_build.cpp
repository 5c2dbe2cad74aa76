// The only source of the host that knows the build's folder, so that ccache can share all others between builds.
#include <filesystem>

namespace opdock::cli {

std::filesystem::path home_of_build() { return OPDOCK_HOME_OF_BUILD; }

}  // namespace opdock::cli
