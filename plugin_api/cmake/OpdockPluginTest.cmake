# opdock_add_plugin_test(NAME SOURCES file... [LIBRARIES target...])
#
# GoogleTest tests of the built NAME.so, which `ctest -L NAME` runs. They reach it through <opdock/testing.h>.

function(opdock_add_plugin_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  find_package(GTest QUIET)
  if(NOT GTest_FOUND)
    message(WARNING "The tests of ${name} are left out, because they need GoogleTest (libgtest-dev)")
    return()
  endif()
  add_library(${name}_test_objects OBJECT ${arg_SOURCES})
  target_link_libraries(${name}_test_objects PUBLIC opdock::testing GTest::gtest_main ${arg_LIBRARIES})
  target_compile_options(${name}_test_objects PRIVATE -O0)

  add_executable(${name}_test)
  target_link_libraries(${name}_test PRIVATE ${name}_test_objects)
  add_dependencies(${name}_test ${name})
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES LABELS ${name} ENVIRONMENT OPDOCK_TEST_PLUGIN=$<TARGET_FILE:${name}>)

  if(COMMAND opdock_add_harness_test)
    opdock_add_harness_test(${name})
  endif()
endfunction()
