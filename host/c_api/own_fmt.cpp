// The host's libraries call a compiled fmt, which a distribution may have only as a shared library. This file gives
// libopdock.so and the adapters their own copy: in the header-only form, and with nothing inlined, it defines all that
// formatting calls.
#undef FMT_SHARED
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace opdock::c_api {

std::string format_anything(fmt::string_view format, fmt::format_args arguments) {
  return fmt::vformat(format, arguments);
}

}  // namespace opdock::c_api
