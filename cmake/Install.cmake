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
# So that a plugin builds with nothing but a compiler.
install(DIRECTORY ${OPDOCK_HIGHWAY_INCLUDE}/hwy DESTINATION ${home}/include FILES_MATCHING PATTERN *.h
  REGEX "/(examples|tests|sort)$" EXCLUDE)
install(DIRECTORY configs/train/ DESTINATION ${home}/presets FILES_MATCHING PATTERN *.json PATTERN data EXCLUDE)
install(DIRECTORY configs DESTINATION share/opdock)
install(DIRECTORY docs examples licenses DESTINATION share/doc/opdock)
install(FILES README.md CONTRIBUTING.md LICENSE NOTICE DESTINATION share/doc/opdock)

set_target_properties(opdock_plugin_api PROPERTIES EXPORT_NAME plugin_api)
target_compile_definitions(opdock_runtime INTERFACE $<INSTALL_INTERFACE:OPDOCK_HOME="$<INSTALL_PREFIX>/${home}">)
if(OPDOCK_HAS_CUDA)
  # So that an application can link the host where there is no CUDA toolkit.
  find_package(CUDAToolkit REQUIRED)
  install(FILES $<TARGET_FILE:CUDA::cudart_static> DESTINATION ${home})
  set(toolkit ${CUDAToolkit_BIN_DIR}/..)
  file(GLOB agreements ${toolkit}/EULA.txt ${toolkit}/dist-info/*cuda_runtime*/licenses/License.txt)
  if(agreements)
    list(GET agreements 0 agreement)
    install(FILES ${agreement} DESTINATION share/doc/opdock/licenses RENAME nvidia-cuda.txt)
  endif()
  target_link_libraries(opdock_runtime INTERFACE $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${home}/libcudart_static.a> $<INSTALL_INTERFACE:rt>)
endif()
install(FILES $<TARGET_FILE:opdock_utf8proc> DESTINATION ${home} RENAME libutf8proc.a)
target_link_libraries(opdock_model INTERFACE $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${home}/libutf8proc.a>)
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
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cmake, g++, libgtest-dev, make")
include(CPack)
