cmake_minimum_required(VERSION 3.22)
project(layers CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(opdock REQUIRED)
  find_package(Eigen3 REQUIRED NO_MODULE)
  enable_testing()
endif()

# Eigen chooses its instruction set for a whole file, so the kernels that use it are compiled for the baseline alone.
opdock_add_plugin(layers SOURCES plugin.cpp linear.cpp elementwise.cpp CPU_KERNELS feature_sum.cpp sparse_linear.cpp
  LIBRARIES $<IF:$<TARGET_EXISTS:opdock_eigen>,opdock_eigen,Eigen3::Eigen>)
if(PROJECT_IS_TOP_LEVEL OR OPDOCK_TESTS)
  opdock_add_plugin_test(layers SOURCES layers_test.cpp)
endif()
