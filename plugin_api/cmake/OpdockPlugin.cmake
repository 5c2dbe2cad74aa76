# opdock_add_plugin(NAME
#   [SOURCES file...]       The schema and the entry, unless OPDOCK_PLUGIN gives them. Compiled once, for the baseline.
#   [KERNELS file...]       Compiled for each CPU instruction set, and for CUDA.
#   [CPU_KERNELS file...]   Compiled for each CPU instruction set.
#   [CUDA_KERNELS file...]  Compiled for CUDA, and left out where there is no nvcc.
#   [DEFINITIONS name=value...] [LIBRARIES target...])
#
# Makes the target NAME, which builds NAME.so into OPDOCK_PLUGIN_OUTPUT_DIRECTORY or the current build folder.

include(${CMAKE_CURRENT_LIST_DIR}/OpdockCuda.cmake)

option(OPDOCK_BASELINE_ONLY "Leave out the AVX2 and AVX-512 kernels, for a quicker build of slower plugins" OFF)

function(opdock_configure_plugin_part target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "DEFINITIONS;LIBRARIES")
  target_link_libraries(${target} PRIVATE opdock::plugin_api ${arg_LIBRARIES})
  target_compile_definitions(${target} PRIVATE ${arg_DEFINITIONS})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  # An installed opdock has the headers that it was built with.
  find_path(OPDOCK_HIGHWAY_INCLUDE hwy/highway.h REQUIRED HINTS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../opdock/include)
  target_include_directories(${target} SYSTEM PRIVATE ${OPDOCK_HIGHWAY_INCLUDE})
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  # A project with no build type would otherwise get kernels that are many times slower.
  target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O2>)
endfunction()

function(opdock_plugin_module target name folder)
  add_library(${target} MODULE ${ARGN})
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${folder} LINK_DEPENDS ${exports})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
  if(NOT OPDOCK_SANITIZERS)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

macro(opdock_add_plugin)
  opdock_enable_cuda()
  opdock_define_plugin(${ARGV})
endmacro()

function(opdock_define_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;KERNELS;CPU_KERNELS;CUDA_KERNELS;DEFINITIONS;LIBRARIES")
  if(arg_UNPARSED_ARGUMENTS OR NOT (arg_SOURCES OR arg_KERNELS OR arg_CPU_KERNELS))
    message(FATAL_ERROR "Write opdock_add_plugin(${name} [SOURCES file...] [KERNELS file...]), with at least one file")
  endif()
  set(settings LIBRARIES ${arg_LIBRARIES} DEFINITIONS ${arg_DEFINITIONS})

  # The baseline's objects come first, so that the linker keeps their copy of every inline function.
  set(objects "")
  if(arg_SOURCES)
    add_library(${name}_schema OBJECT ${arg_SOURCES})
    opdock_configure_plugin_part(${name}_schema ${settings})
    set(objects $<TARGET_OBJECTS:${name}_schema>)
  endif()

  if(arg_KERNELS OR arg_CPU_KERNELS)
    # These checks keep a formula's dual numbers in memory, and it then takes many times as long to compile.
    set_property(SOURCE ${arg_KERNELS} APPEND PROPERTY COMPILE_OPTIONS
      "$<$<CONFIG:Sanitized>:-fno-sanitize=null,alignment,object-size,pointer-overflow,vptr,bool,enum>")
    set(instruction_sets BASELINE)
    if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT OPDOCK_BASELINE_ONLY)
      list(APPEND instruction_sets AVX2 AVX512)
    endif()
    foreach(isa IN LISTS instruction_sets)
      string(TOLOWER ${name}_${isa} part)
      add_library(${part} OBJECT ${arg_KERNELS} ${arg_CPU_KERNELS})
      opdock_configure_plugin_part(${part} ${settings} OPDOCK_BACKEND_${isa})
      # A product and a sum fuse only where the source says so, which keeps results the same between compilers.
      target_compile_options(${part} PRIVATE -ffp-contract=off)
      # Unoptimised vector code is too slow even for tests.
      target_compile_options(${part} PRIVATE $<$<CONFIG:Sanitized>:-O1>)
      if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
        # Highway marks its NEON code with this target, and GCC cannot inline that into an implicit constructor.
        target_compile_options(${part} PRIVATE -march=armv8-a+crypto)
      endif()
      list(APPEND objects $<TARGET_OBJECTS:${part}>)
    endforeach()
  endif()

  if(NOT OPDOCK_PLUGIN_OUTPUT_DIRECTORY)
    set(OPDOCK_PLUGIN_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endif()
  opdock_plugin_module(${name} ${name} ${OPDOCK_PLUGIN_OUTPUT_DIRECTORY} ${objects})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})

  set(cuda_sources ${arg_KERNELS} ${arg_CUDA_KERNELS})
  if(cuda_sources AND OPDOCK_HAS_CUDA)
    opdock_cuda_objects(${name}_cuda ${cuda_sources})
    opdock_configure_plugin_part(${name}_cuda ${settings} OPDOCK_BACKEND_CUDA)
    target_sources(${name} PRIVATE $<TARGET_OBJECTS:${name}_cuda>)
    opdock_link_cuda_runtime(${name})
  endif()
  set_target_properties(${name} PROPERTIES
    OPDOCK_CPU_OBJECTS "${objects}" OPDOCK_CUDA_SOURCES "${cuda_sources}" OPDOCK_SETTINGS "${settings}")
endfunction()
