# find_package(opdock) gives opdock_add_plugin(), opdock_add_plugin_test(), and these targets:
#   opdock::plugin_api  the ABI and the SDK
#   opdock::c           the host behind a C API, as a shared library
#   opdock::runtime     finds plugins and calls their ops
#   opdock::host        that, and pipelines
#   opdock::formats     tensor files
#   opdock::train       training, and trained models
#   opdock::serve       the HTTP server
#   opdock::testing     for a plugin's tests

if(CMAKE_VERSION VERSION_LESS 3.22)
  set(opdock_FOUND FALSE)
  set(opdock_NOT_FOUND_MESSAGE "opdock needs CMake 3.22 or later")
  return()
endif()
# Only the host's libraries need it, and a plugin links none of them.
find_package(Threads QUIET)

include(${CMAKE_CURRENT_LIST_DIR}/opdockTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/OpdockPlugin.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/OpdockPluginTest.cmake)
