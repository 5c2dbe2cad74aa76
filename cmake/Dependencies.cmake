# The libraries that opdock is built with. Each is taken from the machine if it is there, and otherwise fetched from
# its makers. All but utf8proc are used as headers, so nothing that opdock installs needs them at run time.

include(CheckCXXSourceCompiles)
include(FetchContent)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()
set(OPDOCK_ARCHIVES "$ENV{OPDOCK_ARCHIVES}" CACHE PATH "A folder with the libraries' archives, for a build with no network")

# Sets `folder` to the unpacked archive. In OPDOCK_ARCHIVES, its name may be anything that starts with `name`.
function(opdock_fetch folder name url sha256)
  if(OPDOCK_ARCHIVES)
    file(GLOB offline ${OPDOCK_ARCHIVES}/${name}*)
  endif()
  if(offline)
    list(GET offline 0 url)
  endif()
  message(STATUS "opdock: ${name} is not on this machine, so it is fetched from ${url}")
  FetchContent_Declare(opdock_${name} URL ${url} URL_HASH SHA256=${sha256} SOURCE_SUBDIR without-its-own-build)
  FetchContent_MakeAvailable(opdock_${name})
  set(${folder} ${opdock_${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

# Makes the target opdock_NAME, and sets the cache variable FOLDER to where its headers are. The machine's are taken if
# HEADER is among them and CONDITION holds after it. Otherwise they are those in the archive's SUBFOLDER.
function(opdock_header_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER;HEADER;CONDITION;SUBFOLDER;URL;SHA256" "")
  find_path(${arg_FOLDER} ${arg_HEADER} PATH_SUFFIXES eigen3)
  if(${arg_FOLDER} AND arg_CONDITION)
    set(CMAKE_REQUIRED_INCLUDES ${${arg_FOLDER}})
    check_cxx_source_compiles("#include <${arg_HEADER}>\nstatic_assert(${arg_CONDITION});\nint main() {}" ${arg_FOLDER}_FITS)
  endif()
  if(NOT ${arg_FOLDER} OR (arg_CONDITION AND NOT ${arg_FOLDER}_FITS))
    opdock_fetch(source ${name} ${arg_URL} ${arg_SHA256})
    set(${arg_FOLDER} ${source}/${arg_SUBFOLDER} CACHE PATH "" FORCE)
  endif()
  add_library(opdock_${name} INTERFACE IMPORTED)
  target_include_directories(opdock_${name} INTERFACE ${${arg_FOLDER}})
endfunction()

opdock_header_library(boost FOLDER OPDOCK_BOOST HEADER boost/version.hpp CONDITION "BOOST_VERSION >= 107400"
  URL https://archives.boost.io/release/1.91.0/source/boost_1_91_0.tar.bz2
  SHA256 de5e6b0e4913395c6bdfa90537febd9028ea4c0735d2cdb0cd9b45d5f51264f5)
opdock_header_library(cli11 FOLDER OPDOCK_CLI11 HEADER CLI/Version.hpp
  CONDITION "CLI11_VERSION_MAJOR * 100 + CLI11_VERSION_MINOR >= 201"
  URL https://github.com/CLIUtils/CLI11/archive/v2.7.2.tar.gz SUBFOLDER include
  SHA256 46eef3101da70852ec7af026e09d485ccee81813331c8c6052d39344443b83da)
opdock_header_library(dlpack FOLDER OPDOCK_DLPACK HEADER dlpack/dlpack.h
  URL https://github.com/dmlc/dlpack/archive/v1.3.tar.gz SUBFOLDER include
  SHA256 f3d567f885f6c142183afc91a58873b31d0e0b36faa2e45c232b98c74596404f)
opdock_header_library(eigen FOLDER OPDOCK_EIGEN HEADER Eigen/Core CONDITION "EIGEN_MAJOR_VERSION >= 4"
  URL https://gitlab.com/libeigen/eigen/-/archive/5.0.1/eigen-5.0.1.tar.gz
  SHA256 e9c326dc8c05cd1e044c71f30f1b2e34a6161a3b6ecf445d56b53ff1669e3dec)
opdock_header_library(fmt FOLDER OPDOCK_FMT HEADER fmt/core.h CONDITION "FMT_VERSION >= 80100"
  URL https://github.com/fmtlib/fmt/archive/12.2.0.tar.gz SUBFOLDER include
  SHA256 8b852bb5aa6e7d8564f9e81394055395dd1d1936d38dfd3a17792a02bebd7af0)
opdock_header_library(highway FOLDER OPDOCK_HIGHWAY_INCLUDE HEADER hwy/highway.h CONDITION "HWY_MAJOR >= 1"
  URL https://github.com/google/highway/archive/refs/tags/1.3.0.tar.gz
  SHA256 07b3c1ba2c1096878a85a31a5b9b3757427af963b1141ca904db2f9f4afe0bc2)
opdock_header_library(json FOLDER OPDOCK_JSON HEADER nlohmann/json.hpp
  CONDITION "NLOHMANN_JSON_VERSION_MAJOR * 100 + NLOHMANN_JSON_VERSION_MINOR >= 310"
  URL https://github.com/nlohmann/json/archive/v3.12.0.tar.gz SUBFOLDER include
  SHA256 4b92eb0c06d10683f7447ce9406cb97cd4b453be18d7279320f7b2f025c10187)
opdock_header_library(robin_map FOLDER OPDOCK_ROBIN_MAP HEADER tsl/robin_map.h
  URL https://github.com/Tessil/robin-map/archive/v1.4.0.tar.gz SUBFOLDER include
  SHA256 7930dbf9634acfc02686d87f615c0f4f33135948130b8922331c16d90a03250c)
target_compile_definitions(opdock_fmt INTERFACE FMT_HEADER_ONLY)

find_library(OPDOCK_UTF8PROC libutf8proc.a)
find_path(OPDOCK_UTF8PROC_INCLUDE utf8proc.h)
if(OPDOCK_UTF8PROC AND OPDOCK_UTF8PROC_INCLUDE)
  file(REAL_PATH ${OPDOCK_UTF8PROC} archive)
  add_library(opdock_utf8proc STATIC IMPORTED)
  set_target_properties(opdock_utf8proc PROPERTIES
    IMPORTED_LOCATION ${archive} INTERFACE_INCLUDE_DIRECTORIES ${OPDOCK_UTF8PROC_INCLUDE})
else()
  opdock_fetch(source utf8proc https://github.com/JuliaStrings/utf8proc/archive/v2.11.3.tar.gz
    abfed50b6d4da51345713661370290f4f4747263ee73dc90356299dfc7990c78)
  add_library(opdock_utf8proc STATIC ${source}/utf8proc.c)
  target_include_directories(opdock_utf8proc SYSTEM PUBLIC ${source})
  target_compile_definitions(opdock_utf8proc PUBLIC UTF8PROC_STATIC)
endif()

# A folder of those headers, such as conda's, may also have GNU libiconv's, which then hides the C library's.
find_file(OPDOCK_OTHER_ICONV iconv.h NO_DEFAULT_PATH
  PATHS ${OPDOCK_BOOST} ${OPDOCK_FMT} ${OPDOCK_JSON})
if(OPDOCK_OTHER_ICONV)
  cmake_path(GET OPDOCK_OTHER_ICONV PARENT_PATH headers)
  find_library(OPDOCK_ICONV iconv PATHS ${headers}/../lib NO_DEFAULT_PATH)
endif()

find_package(Threads REQUIRED)
