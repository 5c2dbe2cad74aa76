cmake_minimum_required(VERSION 3.22)
project(opdock VERSION 1.0.0 DESCRIPTION "Operator plugins for machine learning" LANGUAGES C CXX)

option(OPDOCK_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(OPDOCK_CUDA_HARNESS "With the tests, also run the CUDA kernels' logic on the CPU" ON)
option(OPDOCK_WARNINGS_AS_ERRORS "Stop at a compiler warning" OFF)
set(OPDOCK_SANITIZERS "" CACHE STRING "Such as address,undefined or thread")

include(cmake/BuildSettings.cmake)
include(plugin_api/cmake/OpdockPlugin.cmake)
include(plugin_api/cmake/OpdockPluginTest.cmake)
opdock_enable_cuda()
if(OPDOCK_TESTS)
  enable_testing()
endif()

add_subdirectory(plugin_api)
add_subdirectory(host)
if(OPDOCK_TESTS AND OPDOCK_CUDA_HARNESS)
  add_subdirectory(tests/cuda_harness)
endif()

# What `make run` needs: the program and its plugins, without the tests.
add_custom_target(opdock_product DEPENDS opdock)

# Every folder in plugins/ is a plugin, so adding one edits no file here.
file(GLOB plugin_lists CONFIGURE_DEPENDS plugins/*/CMakeLists.txt)
foreach(list IN LISTS plugin_lists)
  cmake_path(GET list PARENT_PATH folder)
  cmake_path(GET folder FILENAME plugin)
  add_subdirectory(${folder})
  list(APPEND OPDOCK_PLUGINS ${plugin})
endforeach()
add_dependencies(opdock_product ${OPDOCK_PLUGINS})

if(OPDOCK_TESTS)
  add_subdirectory(examples)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()
