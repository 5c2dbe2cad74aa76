cmake_minimum_required(VERSION 3.22)
project(my_loss CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(opdock 1 REQUIRED)
  enable_testing()
endif()

opdock_add_plugin(my_loss SOURCES plugin.cpp KERNELS kernels.cpp)
opdock_add_plugin_test(my_loss SOURCES my_loss_test.cpp)
