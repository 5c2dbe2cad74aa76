find_package(fmt REQUIRED)

add_executable(swap_latency swap_latency.cpp)
target_link_libraries(swap_latency PRIVATE opdock::host fmt::fmt)
add_dependencies(swap_latency opdock_product test_plugins)

find_package(benchmark REQUIRED)
add_executable(kernels kernels.cpp)
target_link_libraries(kernels PRIVATE opdock::host opdock_internals benchmark::benchmark)
target_compile_definitions(kernels PRIVATE OPDOCK_CONFIGS="${PROJECT_SOURCE_DIR}/configs")
add_dependencies(kernels opdock_product)
