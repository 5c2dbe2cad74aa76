add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE opdock::host)
add_test(NAME example.embed COMMAND embed ${PROJECT_SOURCE_DIR}/configs/huber_loss.json)
set_tests_properties(example.embed PROPERTIES LABELS examples PASS_REGULAR_EXPRESSION "^loss 3.4375\n$")

set(OPDOCK_PLUGIN_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_subdirectory(unit_rows)
opdock_add_plugin(relu SOURCES c_plugin/relu.c)

add_executable(call_huber c_host/call_huber.c)
target_link_libraries(call_huber PRIVATE opdock::plugin_api ${CMAKE_DL_LIBS})
set_target_properties(call_huber relu_schema PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF COMPILE_OPTIONS -pedantic-errors)
if(OPDOCK_SANITIZERS)
  # A sanitized plugin needs the C++ part of the sanitizers' runtime.
  set_target_properties(call_huber PROPERTIES LINKER_LANGUAGE CXX)
endif()
add_test(NAME example.call_huber COMMAND call_huber $<TARGET_FILE:huber_loss>)
set_tests_properties(example.call_huber PROPERTIES LABELS examples PASS_REGULAR_EXPRESSION "^0.125 0.5 3.5\n$")
