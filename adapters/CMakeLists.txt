# An adapter offers every plugin's ops to one framework. It needs one header of that framework, and links none of it.

# Sets `folder` to where `header` lies: on the machine, or else fetched from the framework's sources or package.
function(opdock_find_header folder header url sha256)
  set(downloads ${CMAKE_CURRENT_BINARY_DIR}/headers)
  find_path(${folder} ${header} PATHS ${downloads} PATH_SUFFIXES ${ARGN})
  if(${folder})
    return()
  endif()
  set(arriving ${downloads}/arriving)
  file(DOWNLOAD ${url} ${arriving} TIMEOUT 30)
  file(SHA256 ${arriving} found)
  if(NOT found STREQUAL sha256)
    execute_process(COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/header-from-package ${header} OUTPUT_FILE ${arriving} ERROR_QUIET TIMEOUT 300)
    file(SHA256 ${arriving} found)
  endif()
  if(found STREQUAL sha256)
    configure_file(${arriving} ${downloads}/${header} COPYONLY)
    set(${folder} ${downloads} CACHE PATH "" FORCE)
  else()
    message(WARNING "${header} is not on this machine and could not be fetched, so its adapter is left out. "
                    "To build it, set ${folder} to a folder that has it.")
  endif()
endfunction()

function(opdock_add_adapter framework kind headers)
  set(name opdock_${framework})
  file(GLOB sources CONFIGURE_DEPENDS ${framework}/*.cpp)
  add_library(${name} ${kind} ${sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON OPDOCK_IS_HOST_PART ON)
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  target_include_directories(${name} SYSTEM PRIVATE ${headers})
  target_link_libraries(${name} PRIVATE opdock::runtime)
endfunction()

opdock_find_header(OPDOCK_ONNXRUNTIME_HEADERS onnxruntime_c_api.h
  https://raw.githubusercontent.com/microsoft/onnxruntime/v1.20.1/include/onnxruntime/core/session/onnxruntime_c_api.h
  573a117ae6b83ead7f53da6cedaa0d7b7d9cdb45c0ba4726bac9081e67696a82
  onnxruntime onnxruntime/core/session)
if(OPDOCK_ONNXRUNTIME_HEADERS)
  opdock_add_adapter(onnxruntime MODULE ${OPDOCK_ONNXRUNTIME_HEADERS})
  set_target_properties(opdock_onnxruntime PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${OPDOCK_HOME}/adapters)
  # The framework has a CUDA runtime of its own. It may also unload a library whose threads are still running.
  target_link_options(opdock_onnxruntime PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/onnxruntime/exports.map,--as-needed,-z,nodelete)
  add_dependencies(opdock_onnxruntime opdock-helper)
  install(TARGETS opdock_onnxruntime DESTINATION lib/opdock/adapters)
endif()

opdock_find_header(OPDOCK_XLA_HEADERS xla/ffi/api/c_api.h
  https://raw.githubusercontent.com/openxla/xla/20a482597b7dd3067b26ca382b88084ee5a21cf7/xla/ffi/api/c_api.h
  b956c4ffffac5af24acbfb3d0ea756120ecced93d7127628153c4f8760f155c4)
if(OPDOCK_XLA_HEADERS)
  opdock_add_adapter(xla STATIC ${OPDOCK_XLA_HEADERS})
  target_include_directories(opdock_xla INTERFACE .)
  target_compile_definitions(opdock_xla INTERFACE OPDOCK_HAS_XLA)
endif()
