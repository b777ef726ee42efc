cmake_minimum_required(VERSION 3.20)
project(backtrail VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(BACKTRAIL_WERROR "Treat warnings as errors" OFF)
set(BACKTRAIL_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize= takes them")

string(COMPARE EQUAL ${CMAKE_SYSTEM_PROCESSOR} x86_64 on_x86)

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/embed.cmake)
include(cmake/build_speed.cmake)

# All but main(). tests/test_layers.py says which folder may use which.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
if(on_x86)
  list(FILTER sources EXCLUDE REGEX "/src/record/other_processors")
else()
  list(FILTER sources EXCLUDE REGEX "/src/record/x86/")
endif()
if(IPT_LIBRARY)
  target_link_libraries(libraries INTERFACE ${IPT_LIBRARY})
  list(FILTER sources EXCLUDE REGEX "/src/replay/trace/without_libipt")
else()
  list(FILTER sources EXCLUDE REGEX "/src/replay/trace/pt/")
endif()
add_library(core STATIC ${sources})
target_include_directories(core PUBLIC src)
target_link_libraries(core PUBLIC libraries)
target_compile_definitions(core PUBLIC BACKTRAIL_VERSION="${PROJECT_VERSION}")
compile_by_folder(core)
precompile(core ${CMAKE_SOURCE_DIR}/cmake/precompiled.h)

embed(core bt::flame kSvgScript src/views/export/flame_svg.js)
embed(core bt::web kStyle src/views/web/page/style.css)
set(scripts dom state words places table arrows narrowing timeline flame_graph flame_view chains
    functions_view rates listing source_view branch_details branches_view walk_source walk_view
    recording_view summary_view comparison_views frame main)
list(TRANSFORM scripts REPLACE ".+" "src/views/web/page/\\0.js")
embed(core bt::web kScript ${scripts})

# The thread library is not instrumented, so its inline half must not be either.
if(BACKTRAIL_SANITIZE STREQUAL thread)
  set_source_files_properties(src/base/parallel.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
                              COMPILE_OPTIONS "-fno-sanitize=thread;-DBACKTRAIL_TSAN")
endif()

add_library(entry OBJECT src/cli/main.cpp)
target_link_libraries(entry PUBLIC core)
add_executable(backtrail)
target_link_libraries(backtrail PRIVATE entry)

include(cmake/fuzz.cmake)
include(cmake/install.cmake)
if(on_x86)
  include(cmake/static.cmake)
endif()

find_package(GTest QUIET)
if(GTest_FOUND)
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/*.cpp)
  if(on_x86)
    file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS tests/unit/*.cpp)
  endif()
  add_executable(unit_tests EXCLUDE_FROM_ALL ${unit_tests})
  target_link_libraries(unit_tests PRIVATE fuzzed GTest::gtest_main)
  compile_by_folder(unit_tests)
  target_compile_definitions(unit_tests PRIVATE
                             BACKTRAIL_REPRODUCERS="${CMAKE_SOURCE_DIR}/tests/fuzz/reproducers")
endif()
