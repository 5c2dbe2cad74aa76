find_package(GTest REQUIRED)
add_subdirectory(plugins)
add_subdirectory(fuzz)

add_library(test_support STATIC support/scratch.cpp)
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC
  OPDOCK_TEST_PLUGINS="${PROJECT_BINARY_DIR}/test_plugins" OPDOCK_CONFIGS="${PROJECT_SOURCE_DIR}/configs")
target_compile_options(test_support PUBLIC -O0)
target_link_libraries(test_support PUBLIC opdock::formats opdock::testing opdock_internals GTest::gmock GTest::gtest_main)
add_dependencies(test_support opdock-helper ${OPDOCK_PLUGINS} test_plugins)

# The host's tests lie beside what they test. Each folder's are one program.
foreach(part core plugins pipeline train)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/host/${part}/*_test.cpp)
  add_library(${part}_test_objects OBJECT ${sources})
  set_target_properties(${part}_test_objects PROPERTIES UNITY_BUILD ON)
  target_link_libraries(${part}_test_objects PUBLIC test_support)
  add_executable(${part}_test)
  target_link_libraries(${part}_test PRIVATE ${part}_test_objects)
  add_test(NAME host.${part} COMMAND ${part}_test)
  set_tests_properties(host.${part} PROPERTIES LABELS host)
endforeach()

target_link_libraries(train_test_objects PUBLIC opdock::train)

add_executable(abi_test abi/abi_test.cpp)
target_link_libraries(abi_test PRIVATE test_support)
add_test(NAME abi COMMAND abi_test)
set_tests_properties(abi PROPERTIES LABELS abi)

add_executable(swap_test swap_test.cpp)
target_link_libraries(swap_test PRIVATE test_support)
target_compile_definitions(swap_test PRIVATE OPDOCK_SWAPPED_PLUGINS=OPDOCK_TEST_PLUGINS)
if(OPDOCK_SANITIZERS)
  target_compile_definitions(swap_test PRIVATE OPDOCK_TEST_SANITIZED)
endif()
if(OPDOCK_HAS_CUDA)
  target_compile_definitions(swap_test PRIVATE OPDOCK_TEST_CUDA_MEMORY)
  opdock_link_cuda_runtime(swap_test)
endif()
add_test(NAME host.swaps COMMAND swap_test)
set_tests_properties(host.swaps PROPERTIES LABELS host)

if(OPDOCK_CUDA_HARNESS)
  opdock_harness_program(swap_harness_test test_support)
  target_sources(swap_harness_test PRIVATE swap_test.cpp queued_work_test.cpp)
  target_compile_definitions(swap_harness_test PRIVATE
    OPDOCK_SWAPPED_PLUGINS="${OPDOCK_HARNESS_HOME}/test_plugins" OPDOCK_TEST_SANITIZED OPDOCK_TEST_CUDA_MEMORY)
  add_test(NAME host.swaps.cuda_harness COMMAND swap_harness_test --gtest_filter=-*cpu)
  opdock_harness_program(pipeline_harness_test pipeline_test_objects)
  # A program in the harness's bin/ finds the harness's plugins.
  set_target_properties(pipeline_harness_test swap_harness_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${OPDOCK_HARNESS_HOME}/bin)
  add_test(NAME host.pipeline.cuda_harness COMMAND pipeline_harness_test --gtest_filter=Pipeline*)
  set_tests_properties(host.pipeline.cuda_harness host.swaps.cuda_harness PROPERTIES LABELS "host;cuda_harness")
endif()

# Sanitizers have their own operator new.
if(NOT OPDOCK_SANITIZERS)
  add_executable(allocation_test allocation_test.cpp)
  target_link_libraries(allocation_test PRIVATE test_support)
  add_test(NAME host.allocation COMMAND allocation_test)
  set_tests_properties(host.allocation PROPERTIES LABELS host)
endif()
