add_library(opdock_plugin_api INTERFACE)
add_library(opdock::plugin_api ALIAS opdock_plugin_api)
target_include_directories(opdock_plugin_api INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# What `opdock new` copies.
file(GLOB_RECURSE template CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} template/*)
foreach(file IN LISTS template)
  configure_file(${file} ${OPDOCK_HOME}/${file} COPYONLY)
endforeach()
