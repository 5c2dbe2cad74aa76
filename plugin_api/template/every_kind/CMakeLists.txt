cmake_minimum_required(VERSION 3.22)
project(my_loss CXX)
if(PROJECT_IS_TOP_LEVEL)
  # The opdock program knows where it is installed. It needs the Python packages that pip hides from a build.
  get_filename_component(python_programs "${Python_EXECUTABLE}" DIRECTORY)
  find_program(OPDOCK_PROGRAM opdock HINTS ${python_programs})
  execute_process(COMMAND env -u PYTHONPATH -u PYTHONNOUSERSITE ${OPDOCK_PROGRAM} --prefix
    OUTPUT_VARIABLE opdock_prefix OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(opdock 1.1 REQUIRED HINTS ${opdock_prefix})
  enable_testing()
endif()

opdock_add_plugin(my_loss SOURCES plugin.cpp KERNELS kernels.cpp)
if(SKBUILD)
  install(TARGETS my_loss DESTINATION opdock_plugin_my_loss)
else()
  opdock_add_plugin_test(my_loss SOURCES my_loss_test.cpp)
endif()
