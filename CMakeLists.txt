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
include(cmake/embed.cmake)

# One library per folder of src/. A folder may include only from the folders that it names here.
function(layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC src)
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

layer(base PkgConfig::fmt PkgConfig::tbb PkgConfig::libdeflate
      absl::flat_hash_map absl::flat_hash_set absl::hash)
layer(archive base PkgConfig::libzstd)
layer(perfdata archive PkgConfig::libzstd)
layer(symbols archive PkgConfig::libelf PkgConfig::libdeflate PkgConfig::libzstd PkgConfig::liblzma
      ${IBERTY_LIBRARY})
layer(source symbols PkgConfig::libmd)
layer(process perfdata symbols)
layer(unwind process)
layer(machine base ${ZYDIS_LIBRARY} ${CMAKE_DL_LIBS})
layer(trace process machine ${IPT_LIBRARY})
layer(record perfdata machine symbols trace)
layer(profile unwind trace)
layer(analysis profile machine source)
layer(doctor profile)
layer(packing profile source)
layer(output analysis doctor)
layer(script profile source PkgConfig::libtraceevent)
layer(merge analysis)
layer(flame merge)
embed(flame bt::flame kSvgScript src/flame/flame_svg.js)
layer(diff flame output)
layer(export flame output)
layer(web flame output absl::strings)
embed(web bt::web kStyle src/web/page/style.css)
set(scripts dom state words table arrows flame_view functions_view source_view branches_view
    walk_view recording_view main)
list(TRANSFORM scripts REPLACE ".+" "src/web/page/\\0.js")
embed(web bt::web kScript ${scripts})
layer(tui output PkgConfig::ncursesw)
layer(cli tui web output script record diff export packing)
target_compile_definitions(base PUBLIC BACKTRAIL_VERSION="${PROJECT_VERSION}")

# The thread library is not instrumented, so its inline half must not be either.
if(BACKTRAIL_SANITIZE STREQUAL thread)
  set_source_files_properties(src/base/parallel.cpp PROPERTIES
                              COMPILE_OPTIONS "-fno-sanitize=thread;-DBACKTRAIL_TSAN")
endif()

add_executable(backtrail src/cli/main.cpp)
target_link_libraries(backtrail PRIVATE cli)

include(cmake/fuzz.cmake)
include(cmake/install.cmake)

find_package(GTest QUIET)
if(GTest_FOUND)
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/*.cpp)
  add_executable(unit_tests EXCLUDE_FROM_ALL ${unit_tests})
  target_link_libraries(unit_tests PRIVATE cli GTest::gtest_main fuzzed_binary fuzzed_lists
                        fuzzed_recording)
  set_source_files_properties(tests/unit/fuzz_reproducers_test.cpp PROPERTIES COMPILE_DEFINITIONS
                              BACKTRAIL_REPRODUCERS="${CMAKE_SOURCE_DIR}/tests/fuzz/reproducers")
endif()
