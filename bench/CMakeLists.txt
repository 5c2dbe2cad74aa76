
add_executable(swap_latency swap_latency.cpp)
target_link_libraries(swap_latency PRIVATE opdock::host opdock_fmt)
add_dependencies(swap_latency opdock_product test_plugins)

find_package(benchmark REQUIRED)
add_executable(kernels kernels.cpp)
target_link_libraries(kernels PRIVATE opdock::host opdock_internals benchmark::benchmark)
target_compile_definitions(kernels PRIVATE OPDOCK_CONFIGS="${PROJECT_SOURCE_DIR}/configs")
add_dependencies(kernels opdock_product)

add_library(crf_shapes_objects OBJECT crf_shapes.cpp)
target_link_libraries(crf_shapes_objects PUBLIC opdock::testing opdock_fmt)
add_executable(crf_shapes)
target_link_libraries(crf_shapes PRIVATE crf_shapes_objects)
add_dependencies(crf_shapes opdock_product)
if(OPDOCK_CUDA_HARNESS)
  opdock_harness_program(harness_crf_shapes crf_shapes_objects)
  set_target_properties(harness_crf_shapes PROPERTIES
    OUTPUT_NAME crf_shapes RUNTIME_OUTPUT_DIRECTORY ${OPDOCK_HARNESS_HOME}/bench)
endif()

# They take a minute to compile, so only `make bench` builds them.
add_subdirectory(plugins EXCLUDE_FROM_ALL)
