# Builds of stretch.c, in test_plugins/. They are good ones of several versions, and one for each way of being bad.

add_custom_target(test_plugins)
add_subdirectory(times)

function(add_test_plugin name)
  add_library(test_plugin_${name} MODULE stretch.c)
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
  set_target_properties(test_plugin_${name} PROPERTIES C_STANDARD 99)
  add_dependencies(test_plugins test_plugin_${name})
endfunction()

# The number in each name is its factor.
add_test_plugin(v1_0_times_2)
add_test_plugin(v1_0_times_7 FACTOR=7)
add_test_plugin(v1_1_times_3 MINOR=1 FACTOR=3)
add_test_plugin(v1_3_times_4 MINOR=3 FACTOR=4)
add_test_plugin(v2_0_times_5 MAJOR=2 FACTOR=5)
add_test_plugin(accumulating OUTPUT_FLAGS=OPDOCK_PORT_ACCUMULATES)

add_test_plugin(another_output MINOR=2
  "IN_INFER=if (inference->op->output_count == 2) inference->set_output(inference, 1, OPDOCK_FLOAT32, 0)"
  "IN_KERNEL=if (call->op->output_count == 2 && call->outputs[1]) *(float*)call->outputs[1]->data = size"
  "IN_ENTRY=static opdock_port count\; static const opdock_port* both[2]\; count = *PORT(\"Count\", OPDOCK_PORT_OPTIONAL)\; both[0] = forward.outputs[0]\; both[1] = &count\; forward.outputs = both\; forward.output_count = 2\; forward.example_count = 0")

# These pass their trial, and could break a call that was written for 1.0.
add_test_plugin(renamed_attribute MINOR=2 "IN_ENTRY=pause_ms.name = \"wait_ms\"")
add_test_plugin(another_default MINOR=2
  "IN_ENTRY=static const opdock_value one = {sizeof one, OPDOCK_VALUE_INT64, 0, 1}\; pause_ms.default_value = &one")
add_test_plugin(no_gradient MINOR=2 "IN_ENTRY=forward.gradient = NULL")
add_test_plugin(swapped_inputs MINOR=2
  "IN_ENTRY=static const opdock_port* swapped[2]\; swapped[0] = inputs[1]\; swapped[1] = inputs[0]\; backward.inputs = swapped")
add_test_plugin(another_shape MINOR=2 "IN_INFER=inference->set_output(inference, 0, input->dtype, 0)"
  "IN_ENTRY=forward.example_count = backward.example_count = 0")

add_test_plugin(fails_on_three "IN_KERNEL=if (size == 3) return OPDOCK_FAILED")
add_test_plugin(hangs_on_three "IN_KERNEL=while (size == 3) sleep(1)")
add_test_plugin(hangs_while_flagged MINOR=2
  "WHILE_LOADING=while (getenv(\"STRETCH_HANGS_WHILE\") && !access(getenv(\"STRETCH_HANGS_WHILE\"), F_OK)) nanosleep(&(struct timespec){0, 9000000}, NULL)")
add_test_plugin(no_entry ENTRY=another_name)
add_test_plugin(null_entry "IN_ENTRY=return NULL")
add_test_plugin(missing_symbol "DECLARE=void absent_function(void)" "IN_KERNEL=if (size == 12345) absent_function()")
add_test_plugin(missing_library)
add_library(absent_library SHARED stretch.c)
target_link_libraries(absent_library PRIVATE opdock::plugin_api)
target_compile_options(absent_library PRIVATE -fno-sanitize=all)
set_target_properties(absent_library PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test_plugins/elsewhere)
target_link_libraries(test_plugin_missing_library PRIVATE -Wl,--no-as-needed absent_library)
set_target_properties(test_plugin_missing_library PROPERTIES SKIP_BUILD_RPATH ON)
add_test_plugin(abi_too_new OLDEST_ABI=99)
add_test_plugin(null_in_tables "IN_ENTRY=forward.inputs = NULL")
add_test_plugin(wild_tables "IN_ENTRY=ops[1] = (const opdock_op*)8")
add_test_plugin(short_struct "IN_ENTRY=forward.struct_size = 8")
add_test_plugin(unknown_gradient "IN_ENTRY=forward.gradient = \"nowhere\"")
add_test_plugin(twice_differentiated_port "INPUT=\"X@GRAD\"")
add_test_plugin(null_second_derivative
  "IN_ENTRY=static const opdock_second_derivative none = {sizeof none}\; static const opdock_extension offer = {sizeof offer, OPDOCK_EXT_SECOND_DERIVATIVE, &none}\; static const opdock_extension* const offers = &offer\; backward.extensions = &offers\; backward.extension_count = 1")
target_compile_options(test_plugin_null_second_derivative PRIVATE -includeopdock/ext/second_derivative.h -D_POSIX_C_SOURCE=200809L)
add_test_plugin(crash_loading "WHILE_LOADING=abort()")
add_test_plugin(exit_loading "WHILE_LOADING=exit(0)")
add_test_plugin(hang_loading "WHILE_LOADING=while (1) pause()")
add_test_plugin(crash_in_kernel "IN_KERNEL=*(volatile int*)8 = 1")
add_test_plugin(hang_in_kernel "IN_KERNEL=while (1) sleep(1)")
add_test_plugin(wrong_answer "IN_KERNEL=if (size > 0) out[0] += 1")
add_test_plugin(renamed_port MINOR=2 "INPUT=\"Input\"")
add_test_plugin(renamed_op MINOR=2 "OP=\"lengthen\"")
add_test_plugin(impostor "NAME=\"impostor\"" MINOR=9)
add_test_plugin(static_tls "DECLARE=static __thread volatile int calls __attribute__((tls_model(\"initial-exec\")))" "IN_KERNEL=++calls")
add_test_plugin(unique_symbol
  "DECLARE=__asm__(\".pushsection .data\\n.globl shared_state\\n.type shared_state, %gnu_unique_object\\nshared_state: .long 0\\n.popsection\")")
add_test_plugin(openmp)
target_link_libraries(test_plugin_openmp PRIVATE -Wl,--no-as-needed -l:libgomp.so.1)
add_test_plugin(thread_local_destructor FACTOR=11
  "DECLARE=extern int __cxa_thread_atexit_impl(void (*)(void*), void*, void*), __dso_handle"
  "IN_KERNEL=__cxa_thread_atexit_impl(free, NULL, &__dso_handle)")

# These load, and pass their examples. Only `opdock check` finds them out.
add_test_plugin(extra_export "DECLARE=OPDOCK_EXPORT int extra = 1")
add_test_plugin(never_unloads)
target_link_options(test_plugin_never_unloads PRIVATE LINKER:-z,nodelete)
add_test_plugin(undocumented "DOC=\"\"")
add_test_plugin(no_examples "IN_ENTRY=backward.example_count = 0")
add_test_plugin(no_samples "IN_ENTRY=forward.extension_count = 0")
add_test_plugin(constant_shape
  "IN_INFER=inference->set_dim(inference, 0, 0, OPDOCK_DIM_CONSTANT, 0, input->shape[0] < 0 ? 2 : input->shape[0])")
add_test_plugin(wrong_gradient "IN_KERNEL=if (is_gradient && size > 2) out[2] *= 2")
add_test_plugin(kernels_disagree
  "DECLARE=static opdock_status run(const opdock_call*)\; static opdock_status other(const opdock_call* call) { const opdock_status status = run(call)\; if (call->outputs[0]->shape[0] > 2) *(float*)call->outputs[0]->data += 1\; return status\; }"
  "IN_ENTRY=static const opdock_kernel wide = {sizeof wide, OPDOCK_CPU, OPDOCK_FLOAT32, OPDOCK_ISA_AVX2, NULL, other}\; kernels[1] = &wide\; forward.kernel_count = 2")
add_test_plugin(depends_on_threads "IN_KERNEL=if (size > 2 && call->thread_count > 2) out[0] *= 1.000001f")
add_test_plugin(not_reentrant "DECLARE=static _Atomic int inside"
  "IN_KERNEL=if (size == 3) { ++inside\; nanosleep(&(struct timespec){0, 2000000}, NULL)\; if (inside-- > 1) out[0] = 0\; }")
add_test_plugin(reads_past_end "IN_KERNEL=if (size == 17) (void)((volatile float*)in)[size]")
add_test_plugin(reads_before_start "IN_KERNEL=if (size == 17) (void)((volatile float*)in)[-1]")
add_test_plugin(reads_when_empty "IN_KERNEL=(void)*(volatile float*)in")
add_test_plugin(overruns_workspace "IN_KERNEL=((char*)call->workspace)[call->workspace_size] = 1")
add_test_plugin(reads_junk "IN_KERNEL=if (size == 7 && *(char*)call->workspace == 0x71) out[0] = 0")
add_test_plugin(rounds_by_alignment "IN_KERNEL=if (size == 7 && (uintptr_t)in % 16 != 0) out[0] *= 1.000001f")
add_test_plugin(changes_input "IN_KERNEL=if (size == 33) *(volatile float*)in = in[0]")
add_test_plugin(leaves_unwritten "ELEMENTS=(size == 7 ? 6 : size)")
add_test_plugin(needs_alignment "IN_KERNEL=if (size > 2 && (uintptr_t)in % 16 != 0) abort()")
add_test_plugin(v2_0_renamed_port MAJOR=2 "INPUT=\"Input\"")

# The header as it was first released, and as a later release might have it: every struct longer.
add_test_plugin(frozen_header)
target_include_directories(test_plugin_frozen_header BEFORE PRIVATE ../abi/frozen)
set(header ${PROJECT_SOURCE_DIR}/plugin_api/include/opdock/plugin.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(READ ${header} text)
string(REGEX REPLACE "\n} (opdock_[a-z_]+);" "\n  const void* added_later[3];\n} \\1;" text "${text}")
string(REPLACE "OPDOCK_ABI_VERSION 1" "OPDOCK_ABI_VERSION 7" text "${text}")
file(CONFIGURE OUTPUT later/opdock/plugin.h CONTENT "${text}" @ONLY)
add_test_plugin(later_header
  "IN_ENTRY=static const opdock_extension unknown = {sizeof unknown, \"later.feature/1\", &unknown}\; static const opdock_kernel elsewhere = {sizeof elsewhere, 99, 40, 9, NULL, run}\; extensions[1] = &unknown\; kernels[1] = &elsewhere\; forward.extension_count = forward.kernel_count = plugin.extension_count = 2\; plugin.extensions = extensions")
target_include_directories(test_plugin_later_header BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/later)
