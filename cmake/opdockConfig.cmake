# find_package(opdock) gives opdock_add_plugin(), opdock_add_plugin_test(), and these targets:
#   opdock::plugin_api  the ABI and the SDK
#   opdock::c           the host behind a C API, as a shared library
#   opdock::runtime     finds plugins and calls their ops
#   opdock::host        that, and pipelines
#   opdock::formats     tensor files
#   opdock::train       training, and trained models
#   opdock::serve       the HTTP server
#   opdock::testing     for a plugin's tests

# Only the host's libraries need these, and a plugin links none of them.
find_package(Threads QUIET)
find_package(fmt QUIET)

include(${CMAKE_CURRENT_LIST_DIR}/opdockTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/OpdockPlugin.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/OpdockPluginTest.cmake)
