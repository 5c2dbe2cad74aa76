cmake_minimum_required(VERSION 3.22)
project(unit_rows CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(opdock 1 REQUIRED)
endif()

opdock_add_plugin(unit_rows KERNELS unit_rows.cpp)
