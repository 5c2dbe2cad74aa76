# How opdock's own code is compiled. Nothing here reaches a project that uses opdock.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  find_program(OPDOCK_CCACHE ccache)
  if(OPDOCK_CCACHE)
    # Generated sources get paths relative to the build, so that a wheel's build reuses the main one's objects.
    foreach(language C CXX CUDA)
      set(CMAKE_${language}_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_BINARY_DIR} ${OPDOCK_CCACHE})
    endforeach()
  endif()
  list(PREPEND CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CURRENT_LIST_DIR}/keep-ptxas-report)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# GCC 12 reports impossible overlaps inside std::string.
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra>" "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>")
if(OPDOCK_WARNINGS_AS_ERRORS)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Werror>")
endif()
if(OPDOCK_SANITIZERS)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${OPDOCK_SANITIZERS};-fno-sanitize-recover=all;-g1>")
  add_link_options(-fsanitize=${OPDOCK_SANITIZERS})
endif()
# Not -fsanitize=fuzzer-no-link, whose stack counter is static TLS, which the host refuses in a plugin.
if(OPDOCK_FUZZING_COVERAGE)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fsanitize-coverage=inline-8bit-counters$<COMMA>pc-table>)
endif()

# A build has the layout of an installation's lib/opdock: plugins/ beside libexec/.
set(OPDOCK_HOME ${PROJECT_BINARY_DIR})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs/train ${OPDOCK_HOME}/presets SYMBOLIC)
set(OPDOCK_PLUGIN_OUTPUT_DIRECTORY ${OPDOCK_HOME}/plugins)
