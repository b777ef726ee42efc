# Most of what a small file costs to compile is its libraries' headers and templates. So the headers
# are precompiled, and each folder such as src/binary/symbols is compiled as one unit, with those
# below it. Names local to a file must be unique in its unit.

function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder)
    string(REGEX MATCH "^[^/]+(/[^/]+)?(/[^/]+)?" folder ${folder})
    string(MAKE_C_IDENTIFIER ${folder} unit)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endfunction()

# ccache knows the precompiled header by the sum of its text, as its own bytes differ at each build.
function(precompile target header)
  target_precompile_headers(${target} PRIVATE ${header})
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -E -P -dD ${linked_CFLAGS} -x c++ ${header}
                  OUTPUT_VARIABLE text)
  string(SHA256 sum "${text}")
  foreach(kind gch pch)
    file(WRITE ${CMAKE_BINARY_DIR}/CMakeFiles/${target}.dir/cmake_pch.hxx.${kind}.sum ${sum})
  endforeach()
endfunction()

# Paths are relative to the checkout, so that checkouts in different folders share the cache.
add_compile_options(-ffile-prefix-map=${CMAKE_SOURCE_DIR}=.)
find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${CMAKE_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_PCH_EXTSUM=1 CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endif()
