# A relocatable installation, and its .deb and tarball.

include(CMakePackageConfigHelpers)
set(home lib/opdock)
set(package lib/cmake/opdock)

install(TARGETS opdock DESTINATION bin)
install(TARGETS opdock-helper DESTINATION ${home}/libexec)
install(TARGETS ${OPDOCK_PLUGINS} DESTINATION ${home}/plugins)
install(DIRECTORY plugin_api/template DESTINATION ${home})
install(DIRECTORY plugin_api/include/ host/include/ DESTINATION include)
install(FILES ${OPDOCK_DLPACK}/dlpack/dlpack.h DESTINATION include/opdock/dlpack)
install(DIRECTORY configs/train/ DESTINATION ${home}/presets FILES_MATCHING PATTERN *.json PATTERN data EXCLUDE)
install(DIRECTORY configs DESTINATION share/opdock)
install(DIRECTORY docs examples DESTINATION share/doc/opdock)
install(FILES README.md CONTRIBUTING.md LICENSE DESTINATION share/doc/opdock)

set_target_properties(opdock_plugin_api PROPERTIES EXPORT_NAME plugin_api)
target_compile_definitions(opdock_runtime INTERFACE $<INSTALL_INTERFACE:OPDOCK_HOME="$<INSTALL_PREFIX>/${home}">)
if(OPDOCK_HAS_CUDA)
  # So that an application can link the host where there is no CUDA toolkit.
  find_package(CUDAToolkit REQUIRED)
  install(FILES $<TARGET_FILE:CUDA::cudart_static> DESTINATION ${home})
  target_link_libraries(opdock_runtime INTERFACE $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${home}/libcudart_static.a> $<INSTALL_INTERFACE:rt>)
endif()
file(REAL_PATH ${OPDOCK_UTF8PROC} utf8proc)
cmake_path(GET utf8proc FILENAME utf8proc_name)
install(FILES ${utf8proc} DESTINATION ${home})
target_link_libraries(opdock_model INTERFACE $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${home}/${utf8proc_name}>)
install(TARGETS opdock_plugin_api opdock_c opdock_runtime opdock_host opdock_formats opdock_model opdock_serve opdock_testing
  opdock_train EXPORT opdock DESTINATION lib INCLUDES DESTINATION include)
install(EXPORT opdock NAMESPACE opdock:: FILE opdockTargets.cmake DESTINATION ${package})

write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/opdockConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/opdockConfig.cmake ${PROJECT_BINARY_DIR}/package/opdockConfigVersion.cmake DESTINATION ${package})
install(DIRECTORY plugin_api/cmake/ DESTINATION ${package})

configure_file(cmake/opdock.pc.in package/opdock.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/opdock.pc DESTINATION lib/pkgconfig)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The opdock project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cmake, g++, libfmt-dev, libgtest-dev, libhwy-dev, make")
include(CPack)
