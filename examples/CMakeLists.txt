add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE opdock::host)
add_test(NAME example.embed COMMAND embed ${PROJECT_SOURCE_DIR}/configs/huber_loss.json)
set_tests_properties(example.embed PROPERTIES LABELS examples PASS_REGULAR_EXPRESSION "^loss 3.4375\n$")
