# The extension module. pyproject.toml installs it, with the whole of opdock, into the package's folder.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NOMINSIZE STABLE_ABI NB_SUPPRESS_WARNINGS
  native/arrays.cpp native/function.cpp native/host.cpp native/items.cpp native/kept_rows.cpp native/model.cpp
  native/module.cpp native/op.cpp
  native/raw_call.cpp native/small_tensors.cpp native/tensor_op.cpp native/values.cpp native/xla.cpp)
set_target_properties(_native PROPERTIES UNITY_BUILD ON)
# Below this level, GCC leaves the loop that scales a gradient scalar.
target_compile_options(_native PRIVATE -O3)
# GCC mistakes the move of a small_vector for a read past its end.
target_compile_options(_native PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overread>)
target_link_libraries(_native PRIVATE opdock::train $<TARGET_NAME_IF_EXISTS:opdock_xla> opdock_boost opdock_fmt)
target_compile_definitions(_native PRIVATE OPDOCK_VERSION="${PROJECT_VERSION}")
# A framework in the same process has a CUDA runtime of its own.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS _native DESTINATION .)
