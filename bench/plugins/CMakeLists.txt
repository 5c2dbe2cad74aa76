set(OPDOCK_PLUGIN_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
set(template ${PROJECT_SOURCE_DIR}/plugin_api/template/row)
opdock_add_plugin(row_template SOURCES ${template}/plugin.cpp CPU_KERNELS ${template}/kernels.cpp)
opdock_add_plugin(value_alone CPU_KERNELS value_alone.cpp)
