find_package(fmt REQUIRED)

add_executable(swap_latency swap_latency.cpp)
target_link_libraries(swap_latency PRIVATE opdock::host fmt::fmt)
add_dependencies(swap_latency opdock_product test_plugins)
