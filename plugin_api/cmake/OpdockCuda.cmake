# CUDA, where there is an nvcc.

option(OPDOCK_CUDA "Build CUDA kernels if nvcc is found" ON)
include(${CMAKE_CURRENT_LIST_DIR}/OpdockArchitectures.cmake)

# Sets OPDOCK_HAS_CUDA. It is a macro because a language can be enabled only at a directory's own level.
macro(opdock_enable_cuda)
  if(OPDOCK_CUDA AND NOT CMAKE_CUDA_COMPILER)
    find_program(OPDOCK_NVCC NAMES $ENV{CUDACXX} nvcc PATHS /usr/local/cuda/bin)
    execute_process(COMMAND ${OPDOCK_NVCC} --version OUTPUT_VARIABLE opdock_nvcc_banner ERROR_QUIET)
    # Earlier ones have no C++20.
    if(opdock_nvcc_banner MATCHES "release ([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 12)
      set(CMAKE_CUDA_COMPILER ${OPDOCK_NVCC} CACHE FILEPATH "")
    endif()
  endif()
  if(OPDOCK_CUDA AND CMAKE_CUDA_COMPILER)
    if(NOT CMAKE_CUDA_COMPILER_LOADED)
      enable_language(CUDA)
    endif()
    set(OPDOCK_HAS_CUDA ON)
    # CMake before 3.25.2 does not know nvcc's flag for C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
  elseif(NOT DEFINED OPDOCK_HAS_CUDA)
    set(OPDOCK_HAS_CUDA OFF)
    _opdock_present_gpus(opdock_gpus)
    if(OPDOCK_CUDA AND opdock_gpus)
      message(WARNING "opdock: this machine has a GPU, but no nvcc 12 or later was found, so this build is for the CPU "
        "alone. Install the CUDA toolkit or set CUDACXX, and run CMake again. -DOPDOCK_CUDA=OFF silences this.")
    else()
      message(STATUS "opdock: there is no nvcc 12 or later, or OPDOCK_CUDA is off, so this build is for the CPU alone")
    endif()
  endif()
endmacro()

# Compiles `sources` with nvcc, whatever their names end in, into the object library `name`.
function(opdock_cuda_objects name)
  add_library(${name} OBJECT)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM stem)
    if(NOT source MATCHES "\\.cu$")
      set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/${name}_${stem}.cu)
      file(CONFIGURE OUTPUT ${wrapper} CONTENT "#include \"${source}\"\n")
      set(source ${wrapper})
    endif()
    target_sources(${name} PRIVATE ${source})
  endforeach()
  _opdock_cuda_architectures(architectures)
  set_target_properties(${name} PROPERTIES
    CUDA_ARCHITECTURES "${architectures}" CUDA_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  set_target_properties(${name} PROPERTIES CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED ON)
  target_compile_options(${name} PRIVATE -Xfatbin=-compress-all)
endfunction()

# The static runtime opens the driver only when a GPU is first used.
function(opdock_link_cuda_runtime target)
  find_package(CUDAToolkit REQUIRED)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:CUDA::cudart_static>)
endfunction()
