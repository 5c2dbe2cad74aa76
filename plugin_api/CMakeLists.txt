add_library(opdock_plugin_api INTERFACE)
add_library(opdock::plugin_api ALIAS opdock_plugin_api)
target_include_directories(opdock_plugin_api INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# What `opdock new` copies.
file(MAKE_DIRECTORY ${OPDOCK_HOME}/template)
file(GLOB template CONFIGURE_DEPENDS template/*)
foreach(file IN LISTS template)
  configure_file(${file} ${OPDOCK_HOME}/template/ COPYONLY)
endforeach()
