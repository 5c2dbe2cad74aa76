# The programs of the GPU kit. build.py gathers them.

add_library(opdock_resident_objects OBJECT resident.cpp)
target_link_options(opdock_resident_objects INTERFACE LINKER:--wrap=main)

add_executable(opdock-resident)
target_link_libraries(opdock-resident PRIVATE opdock_resident_objects opdock_cli)
set_target_properties(opdock-resident PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${OPDOCK_HOME}/bin)
opdock_harness_program(harness_resident "opdock_resident_objects;opdock_cli")
set_target_properties(harness_resident PROPERTIES
  OUTPUT_NAME opdock-resident RUNTIME_OUTPUT_DIRECTORY ${OPDOCK_HARNESS_HOME}/bin)

add_custom_target(gpu_kit_programs DEPENDS
  opdock_product opdock-resident crf_shapes c_api_test pipeline_test swap_test
  harness_opdock harness_helper harness_resident harness_crf_shapes pipeline_harness_test swap_harness_test
  c_api_harness_test times_2_harness times_3_harness
  sdk_test sdk_harness_test focal_loss softmax)
foreach(plugin IN LISTS OPDOCK_PLUGINS)
  add_dependencies(gpu_kit_programs ${plugin}_test ${plugin}_harness_test)
endforeach()
