# The programs of the GPU kit. build.py gathers them.

add_library(opdock_resident_objects OBJECT resident.cpp)
target_link_options(opdock_resident_objects INTERFACE LINKER:--wrap=main)

add_executable(opdock-resident)
target_link_libraries(opdock-resident PRIVATE opdock_resident_objects opdock_cli)
set_target_properties(opdock-resident PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${OPDOCK_HOME}/bin)
opdock_harness_program(harness_resident "opdock_resident_objects;opdock_cli")
set_target_properties(harness_resident PROPERTIES
  OUTPUT_NAME opdock-resident RUNTIME_OUTPUT_DIRECTORY ${OPDOCK_HARNESS_HOME}/bin)

find_package(GTest REQUIRED)
add_library(plugin_tests_main OBJECT plugin_tests.cpp)
target_link_libraries(plugin_tests_main PUBLIC GTest::gtest)
set(tests ${OPDOCK_PLUGINS} sdk)
list(TRANSFORM tests APPEND _test_objects)
add_executable(plugin_tests)
target_link_libraries(plugin_tests PRIVATE plugin_tests_main ${tests})
opdock_harness_program(harness_plugin_tests "plugin_tests_main;${tests}")

add_custom_target(gpu_kit_programs DEPENDS
  opdock_product opdock-resident crf_shapes c_api_test pipeline_test swap_test plugin_tests sdk
  harness_opdock harness_helper harness_resident harness_crf_shapes pipeline_harness_test swap_harness_test
  c_api_harness_test harness_plugin_tests times_2_harness times_3_harness)
if(TARGET opdock_onnxruntime)
  add_dependencies(gpu_kit_programs opdock_onnxruntime)
endif()
foreach(plugin IN LISTS OPDOCK_PLUGINS)
  add_dependencies(gpu_kit_programs ${plugin}_harness)
endforeach()
