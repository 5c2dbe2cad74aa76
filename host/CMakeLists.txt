# What the host's own sources need, and its users do not.
add_library(opdock_internals INTERFACE)
target_include_directories(opdock_internals INTERFACE .)
target_compile_definitions(opdock_internals INTERFACE BOOST_DLL_USE_STD_FS OPDOCK_VERSION="${PROJECT_VERSION}")
target_link_libraries(opdock_internals INTERFACE
  opdock::plugin_api opdock_boost opdock_eigen opdock_fmt opdock_json)

# It guides a fuzzer through the parsers' keywords. In a kernel it would only cost time.
if(OPDOCK_FUZZING_COVERAGE)
  add_compile_options(-fsanitize-coverage=trace-cmp)
endif()

# A folder's files share most of their templates, so compiling them as one unit saves most of the time.
function(opdock_add_folders target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD "${OPDOCK_UNITY_BUILD}" UNITY_BUILD_MODE GROUP OPDOCK_IS_HOST_PART ON)
  # GCC takes the included sources for headers.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(FILTER sources EXCLUDE REGEX "(_test|home_of_build|no_cuda_backend)\\.cpp$")
    target_sources(${target} PRIVATE ${sources})
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endfunction()

# opdock_host_library(NAME folder...) makes opdock::NAME from the sources in those folders.
function(opdock_host_library name)
  add_library(opdock_${name} STATIC)
  opdock_add_folders(opdock_${name} ${ARGN})
  add_library(opdock::${name} ALIAS opdock_${name})
  set_target_properties(opdock_${name} PROPERTIES EXPORT_NAME ${name})
  target_link_libraries(opdock_${name} PRIVATE $<BUILD_INTERFACE:opdock_internals>)
endfunction()

opdock_host_library(runtime core call load registry)
target_include_directories(opdock_runtime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(opdock_runtime PUBLIC cxx_std_20)
target_compile_definitions(opdock_runtime INTERFACE
  $<BUILD_INTERFACE:$<$<NOT:$<BOOL:$<TARGET_PROPERTY:OPDOCK_IS_HOST_PART>>>:OPDOCK_HOME="${OPDOCK_HOME}">>)
target_link_libraries(opdock_runtime PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
if(OPDOCK_HAS_CUDA)
  opdock_cuda_objects(opdock_cuda_backend core/cuda_backend.cu)
  target_include_directories(opdock_cuda_backend PRIVATE . include)
  target_link_libraries(opdock_cuda_backend PRIVATE opdock::plugin_api)
  target_sources(opdock_runtime PRIVATE $<TARGET_OBJECTS:opdock_cuda_backend>)
  opdock_link_cuda_runtime(opdock_runtime)
else()
  target_sources(opdock_runtime PRIVATE core/no_cuda_backend.cpp)
endif()

opdock_host_library(host pipeline tensor_files)
target_link_libraries(opdock_host PUBLIC opdock::runtime)

opdock_host_library(formats formats)
target_link_libraries(opdock_formats PUBLIC opdock::host)

opdock_host_library(model model)
target_link_libraries(opdock_model PUBLIC opdock::formats PRIVATE $<BUILD_INTERFACE:opdock_robin_map> $<BUILD_INTERFACE:opdock_utf8proc>)

opdock_host_library(train data train)
target_link_libraries(opdock_train PUBLIC opdock::model)
if(OPDOCK_ICONV)
  target_link_libraries(opdock_train PRIVATE ${OPDOCK_ICONV})
endif()

opdock_host_library(serve serve)
target_link_libraries(opdock_serve PUBLIC opdock::formats PRIVATE opdock::model)
target_compile_definitions(opdock_serve PRIVATE BOOST_ASIO_DISABLE_CO_AWAIT)

opdock_host_library(testing testing check)
target_link_libraries(opdock_testing PUBLIC opdock::host)

# Object libraries, so that the CUDA harness can link the same code with its own backend.
add_library(opdock_c_api OBJECT)
opdock_add_folders(opdock_c_api c_api)
target_include_directories(opdock_c_api SYSTEM PUBLIC ${OPDOCK_DLPACK})
target_link_libraries(opdock_c_api PUBLIC opdock::model PRIVATE opdock_internals)
add_library(opdock_cli OBJECT)
opdock_add_folders(opdock_cli cli)
target_sources(opdock_cli PRIVATE cli/home_of_build.cpp)
set_source_files_properties(cli/home_of_build.cpp PROPERTIES COMPILE_DEFINITIONS OPDOCK_HOME_OF_BUILD="${OPDOCK_HOME}")
target_link_libraries(opdock_cli PUBLIC opdock::serve opdock::testing opdock::train PRIVATE opdock_internals opdock_cli11)
add_library(opdock_helper_main OBJECT helper/main.cpp)
target_link_libraries(opdock_helper_main PUBLIC opdock::testing PRIVATE opdock_internals)

add_library(opdock_c SHARED)
add_library(opdock::c ALIAS opdock_c)
set_target_properties(opdock_c PROPERTIES OUTPUT_NAME opdock EXPORT_NAME c
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LIBRARY_OUTPUT_DIRECTORY ${OPDOCK_HOME}/lib)
target_include_directories(opdock_c INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/plugin_api/include;${OPDOCK_DLPACK}>")
target_link_libraries(opdock_c PRIVATE $<BUILD_INTERFACE:opdock_c_api>)
# It is never unloaded, since its threads and its fork handlers may outlive a dlclose.
target_link_options(opdock_c PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/c_api/exports.map,--as-needed,-z,nodelete)

add_executable(opdock)
target_link_libraries(opdock PRIVATE opdock_cli)
set_target_properties(opdock PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${OPDOCK_HOME}/bin)

add_executable(opdock-helper)
target_link_libraries(opdock-helper PRIVATE opdock_helper_main)
set_target_properties(opdock-helper PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${OPDOCK_HOME}/libexec)
add_dependencies(opdock opdock-helper)
add_dependencies(opdock_c opdock-helper)
