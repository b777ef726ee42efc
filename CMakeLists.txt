cmake_minimum_required(VERSION 3.20)
project(backtrail VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(BACKTRAIL_WERROR "Treat warnings as errors" OFF)
set(BACKTRAIL_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize= takes them")

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)

# One library per folder of src/. A folder may include only from the folders that it names here.
function(layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC src)
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

layer(base PkgConfig::fmt PkgConfig::tbb absl::flat_hash_map absl::flat_hash_set absl::hash)
layer(perfdata base PkgConfig::libzstd)
layer(symbols base PkgConfig::libelf PkgConfig::libdeflate PkgConfig::libzstd PkgConfig::liblzma
      ${IBERTY_LIBRARY})
layer(source symbols PkgConfig::libmd)
layer(process perfdata symbols)
layer(unwind process)
layer(machine base ${ZYDIS_LIBRARY})
layer(trace process machine ${IPT_LIBRARY})
layer(record perfdata machine symbols trace)
layer(profile unwind trace)
layer(analysis profile machine source)
layer(output analysis)
layer(script profile PkgConfig::libtraceevent)
layer(cli output script record)
target_compile_definitions(base PUBLIC BACKTRAIL_VERSION="${PROJECT_VERSION}")

add_executable(backtrail src/cli/main.cpp)
target_link_libraries(backtrail PRIVATE cli)

find_package(GTest QUIET)
if(GTest_FOUND)
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/*.cpp)
  add_executable(unit_tests EXCLUDE_FROM_ALL ${unit_tests})
  target_link_libraries(unit_tests PRIVATE cli GTest::gtest_main)
endif()
