cmake_minimum_required(VERSION 3.22)
project(label_smooth CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(opdock REQUIRED)
  enable_testing()
endif()

opdock_add_plugin(label_smooth
  SOURCES plugin.cpp
  KERNELS cross_entropy.cpp
  CPU_KERNELS smooth_cpu.cpp
  CUDA_KERNELS smooth.cu)
if(PROJECT_IS_TOP_LEVEL OR OPDOCK_TESTS)
  opdock_add_plugin_test(label_smooth SOURCES label_smooth_test.cpp cross_entropy_test.cpp)
endif()
