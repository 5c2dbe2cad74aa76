# Builds of scale.c, in test_plugins/. They are good ones of several versions, and one for each way of being bad.

add_custom_target(test_plugins)

function(add_test_plugin name)
  add_library(test_plugin_${name} MODULE scale.c)
  target_link_libraries(test_plugin_${name} PRIVATE opdock::plugin_api)
  # In a header, because a compiler's command line cannot hold every statement.
  set(text "")
  foreach(definition IN LISTS ARGN)
    string(REGEX REPLACE "^([A-Z_]+)=" "#define \\1 " definition "${definition}")
    string(APPEND text "${definition}\n")
  endforeach()
  file(CONFIGURE OUTPUT ${name}.h CONTENT "${text}")
  target_compile_options(test_plugin_${name} PRIVATE -include${CMAKE_CURRENT_BINARY_DIR}/${name}.h -fno-sanitize=all -w)
  set_target_properties(test_plugin_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test_plugins C_VISIBILITY_PRESET hidden)
  add_dependencies(test_plugins test_plugin_${name})
endfunction()

# The number in each name is its factor.
add_test_plugin(v1_0_times_2)
add_test_plugin(v1_0_times_7 FACTOR=7)
add_test_plugin(v1_1_times_3 MINOR=1 FACTOR=3)
add_test_plugin(v2_0_times_5 MAJOR=2 FACTOR=5)
add_test_plugin(accumulating OUTPUT_FLAGS=OPDOCK_PORT_ACCUMULATES)

add_test_plugin(no_entry ENTRY=another_name)
add_test_plugin(null_entry "IN_ENTRY=return NULL")
add_test_plugin(missing_symbol "DECLARE=void absent_function(void)" "IN_KERNEL=if (size == 12345) absent_function()")
add_test_plugin(missing_library)
add_library(absent_library SHARED scale.c)
target_link_libraries(absent_library PRIVATE opdock::plugin_api)
target_link_libraries(test_plugin_missing_library PRIVATE -Wl,--no-as-needed absent_library)
set_target_properties(test_plugin_missing_library PROPERTIES SKIP_BUILD_RPATH ON)
add_test_plugin(abi_too_new OLDEST_ABI=99)
add_test_plugin(null_in_tables "IN_ENTRY=forward.inputs = NULL")
add_test_plugin(wild_tables "IN_ENTRY=ops[1] = (const opdock_op*)8")
add_test_plugin(short_struct "IN_ENTRY=forward.struct_size = 8")
add_test_plugin(unknown_gradient "IN_ENTRY=forward.gradient = \"nowhere\"")
add_test_plugin(crash_loading "WHILE_LOADING=abort()")
add_test_plugin(exit_loading "WHILE_LOADING=exit(0)")
add_test_plugin(hang_loading "WHILE_LOADING=while (1) pause()")
add_test_plugin(crash_in_kernel "IN_KERNEL=*(volatile int*)8 = 1")
add_test_plugin(hang_in_kernel "IN_KERNEL=while (1) sleep(1)")
add_test_plugin(wrong_answer "IN_KERNEL=if (size > 0) out[0] += 1")
add_test_plugin(renamed_port MINOR=2 "INPUT=\"Input\"")
add_test_plugin(renamed_op MINOR=2 "OP=\"stretch\"")
add_test_plugin(impostor "NAME=\"impostor\"" MINOR=9)
add_test_plugin(static_tls "DECLARE=static __thread volatile int calls __attribute__((tls_model(\"initial-exec\")))" "IN_KERNEL=++calls")
add_test_plugin(unique_symbol
  "DECLARE=__asm__(\".pushsection .data\\n.globl shared_state\\n.type shared_state, %gnu_unique_object\\nshared_state: .long 0\\n.popsection\")")
add_test_plugin(openmp)
target_link_libraries(test_plugin_openmp PRIVATE -Wl,--no-as-needed -l:libgomp.so.1)
add_test_plugin(thread_local_destructor FACTOR=11
  "DECLARE=extern int __cxa_thread_atexit_impl(void (*)(void*), void*, void*), __dso_handle"
  "IN_KERNEL=__cxa_thread_atexit_impl(free, NULL, &__dso_handle)")
