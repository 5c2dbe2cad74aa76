# A plugin with whatever the SDK offers that our own plugins leave unused.
set(OPDOCK_PLUGIN_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test_plugins)
opdock_add_plugin(sdk SOURCES plugin.cpp saved_outputs.cpp KERNELS functions.cpp rows.cpp)
add_dependencies(test_plugins sdk)
opdock_add_plugin_test(sdk SOURCES functions_test.cpp rows_test.cpp saved_outputs_test.cpp)
set_target_properties(sdk_test_objects PROPERTIES UNITY_BUILD ON)

# For `opdock check` to find out.
opdock_add_plugin(overflowing CPU_KERNELS overflowing.cpp)
