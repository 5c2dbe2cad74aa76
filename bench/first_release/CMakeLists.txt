# The first release's CRF, from its sources in RELEASED. Its host is left out, because that needs libraries which we do not install.
cmake_minimum_required(VERSION 3.22)
project(first_release C CXX)

include(${RELEASED}/cmake/BuildSettings.cmake)
include(${RELEASED}/plugin_api/cmake/OpdockPlugin.cmake)
add_subdirectory(${RELEASED}/plugin_api plugin_api)
add_subdirectory(${RELEASED}/plugins/linear_chain_crf linear_chain_crf)
