# One libFuzzer program, in fuzz/, for each file in targets/. run.py feeds them.
add_library(fuzz_support STATIC EXCLUDE_FROM_ALL fuzzing.cpp)
target_include_directories(fuzz_support PUBLIC .)
target_compile_definitions(fuzz_support PUBLIC
  OPDOCK_CONFIGS="${PROJECT_SOURCE_DIR}/configs" OPDOCK_STORED_MODELS="${PROJECT_SOURCE_DIR}/tests/formats")
target_link_libraries(fuzz_support PUBLIC opdock::serve opdock::testing opdock::train opdock_internals)
add_dependencies(fuzz_support ${OPDOCK_PLUGINS})

file(GLOB sources CONFIGURE_DEPENDS targets/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  # Every build has the objects as targets, so that the linters know how to read them.
  add_library(fuzz_${name}_objects OBJECT EXCLUDE_FROM_ALL ${source})
  target_link_libraries(fuzz_${name}_objects PUBLIC fuzz_support)
  if(OPDOCK_FUZZERS)
    add_executable(fuzz_${name})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_${name}_objects -fsanitize=fuzzer)
    set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  endif()
endforeach()
