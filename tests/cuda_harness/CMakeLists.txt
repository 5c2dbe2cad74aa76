# The test build in harness/: the same program and plugins, with their CUDA sources compiled as C++ against a stand-in
# for the runtime, under AddressSanitizer. It is never installed.

find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)
find_program(OPDOCK_PYTHON python3 REQUIRED)
set(OPDOCK_HARNESS_HOME ${PROJECT_BINARY_DIR}/harness CACHE INTERNAL "")

add_library(cuda_harness SHARED allocations.cpp block.cpp counts.cpp devices.cpp launches.cpp streams.cpp traffic.cpp)
target_include_directories(cuda_harness PUBLIC include)
target_link_libraries(cuda_harness PRIVATE Boost::context opdock_json)
target_compile_options(cuda_harness PUBLIC -fsanitize=address -g1 INTERFACE -O1 -Wno-unknown-pragmas)
target_link_options(cuda_harness PUBLIC -fsanitize=address)
# It runs at each access, and touches only its own memory.
set_source_files_properties(traffic.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=address)

# Makes each load and store of a kernel a call, which traffic.cpp sees.
add_library(cuda_harness_traffic INTERFACE)
target_compile_options(cuda_harness_traffic INTERFACE
  $<IF:$<CXX_COMPILER_ID:GNU>,--param=asan-instrumentation-with-call-threshold=0,-fsanitize-address-outline-instrumentation>)
foreach(bytes 1 2 4 8 16 N)
  target_link_options(cuda_harness_traffic INTERFACE LINKER:--wrap=__asan_load${bytes},--wrap=__asan_store${bytes})
endforeach()

# Compiles CUDA sources as C++, into the object library `name`.
function(opdock_harness_objects name)
  add_library(${name} OBJECT)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM stem)
    set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/${name}_${stem}.cpp)
    file(CONFIGURE OUTPUT ${wrapper} CONTENT "#include \"${source}\"\n")
    target_sources(${name} PRIVATE ${wrapper})
  endforeach()
  target_link_libraries(${name} PRIVATE cuda_harness)
endfunction()

opdock_harness_objects(harness_backend ${PROJECT_SOURCE_DIR}/host/core/cuda_backend.cu)
target_link_libraries(harness_backend PRIVATE opdock::host opdock_internals)

# The backend's object defines cuda_backend(), so the linker never takes the real one from the host library.
function(opdock_harness_program name objects)
  add_executable(${name} $<TARGET_OBJECTS:harness_backend>)
  target_link_libraries(${name} PRIVATE ${objects} cuda_harness)
endfunction()

opdock_harness_program(harness_opdock opdock_cli)
set_target_properties(harness_opdock PROPERTIES OUTPUT_NAME opdock RUNTIME_OUTPUT_DIRECTORY ${OPDOCK_HARNESS_HOME}/bin)
opdock_harness_program(harness_helper opdock_helper_main)
set_target_properties(harness_helper PROPERTIES OUTPUT_NAME opdock-helper RUNTIME_OUTPUT_DIRECTORY ${OPDOCK_HARNESS_HOME}/libexec)

# The plugin `name` again, with the harness in place of CUDA.
function(opdock_add_harness_plugin name folder)
  foreach(property CPU_OBJECTS CUDA_SOURCES SETTINGS)
    get_target_property(${property} ${name} OPDOCK_${property})
  endforeach()
  opdock_plugin_module(${name}_harness ${name} ${folder} ${CPU_OBJECTS})
  if(CUDA_SOURCES)
    opdock_harness_objects(${name}_harness_kernels ${CUDA_SOURCES})
    opdock_configure_plugin_part(${name}_harness_kernels ${SETTINGS} OPDOCK_BACKEND_CUDA)
    target_link_libraries(${name}_harness_kernels PRIVATE cuda_harness_traffic)
    # The program brings the harness and the sanitizer, so the plugin needs no library that `opdock check` would refuse.
    target_sources(${name}_harness PRIVATE $<TARGET_OBJECTS:${name}_harness_kernels>)
    target_link_libraries(${name}_harness PRIVATE cuda_harness_traffic)
    target_include_directories(${name}_harness PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/include)
    target_link_options(${name}_harness PRIVATE LINKER:-z,undefs)
  endif()
  if(TARGET ${name}_cuda AND opdock_IS_TOP_LEVEL)
    set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ptxas_report.py)
    add_custom_command(OUTPUT ${name}_ptxas.cpp
      COMMAND ${OPDOCK_PYTHON} ${script} ${name}_ptxas.cpp $<TARGET_OBJECTS:${name}_cuda>
      DEPENDS ${script} ${name}_cuda $<TARGET_OBJECTS:${name}_cuda> COMMAND_EXPAND_LISTS)
    target_sources(${name}_harness PRIVATE ${name}_ptxas.cpp)
  endif()
endfunction()

# Runs a plugin's own tests again, now with a "cuda" target.
function(opdock_add_harness_test name)
  cmake_path(GET OPDOCK_PLUGIN_OUTPUT_DIRECTORY FILENAME folder)
  opdock_add_harness_plugin(${name} ${OPDOCK_HARNESS_HOME}/${folder})
  opdock_harness_program(${name}_harness_test ${name}_test_objects)
  add_dependencies(${name}_harness_test ${name}_harness)
  add_test(NAME ${name}.cuda_harness COMMAND ${name}_harness_test)
  set_tests_properties(${name}.cuda_harness PROPERTIES LABELS "${name};cuda_harness"
    ENVIRONMENT "OPDOCK_TEST_PLUGIN=$<TARGET_FILE:${name}_harness>;OPDOCK_ISA=baseline;OPDOCK_HARNESS_GPU=t4;ASAN_OPTIONS=allocator_may_return_null=1")
endfunction()
