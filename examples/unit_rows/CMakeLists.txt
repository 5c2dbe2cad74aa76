cmake_minimum_required(VERSION 3.22)
project(unit_rows CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(opdock 1 REQUIRED)
endif()

find_package(Eigen3 3.4 REQUIRED NO_MODULE)
opdock_add_plugin(unit_rows SOURCES plugin.cpp CPU_KERNELS kernels.cpp LIBRARIES Eigen3::Eigen)
