# The target `static`: the objects of the normal build, linked into static/backtrail with all their
# libraries. docs/licences.md says what goes with it.

set(static_folder ${CMAKE_BINARY_DIR}/static)
set(static_parts ${CMAKE_BINARY_DIR}/static-parts)

# Debian has only shared objects of oneTBB, libipt, Zydis and fmt.
include(ExternalProject)
set(tbb_archive ${static_parts}/tbb/libtbb.a)
ExternalProject_Add(static_tbb EXCLUDE_FROM_ALL ON PREFIX ${static_parts}
  DOWNLOAD_COMMAND ${CMAKE_SOURCE_DIR}/bench/fetch-source onetbb <SOURCE_DIR>
  CMAKE_ARGS -Wno-dev --log-level=ERROR -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF
             -DCMAKE_CXX_FLAGS=-w -DTBB_TEST=OFF -DTBB_STRICT=OFF -DTBBMALLOC_BUILD=OFF
             -DTBB_ENABLE_IPO=OFF -DTBB_OUTPUT_DIR_BASE=tbb
             -DCMAKE_CXX_COMPILER_LAUNCHER=$<$<BOOL:${CCACHE}>:${CCACHE}>
  INSTALL_COMMAND ${CMAKE_COMMAND} -E copy <BINARY_DIR>/tbb_release/libtbb.a ${tbb_archive}
  BUILD_BYPRODUCTS ${tbb_archive})

set(converter ${CMAKE_SOURCE_DIR}/tools/shared-to-assembly.py)
foreach(library IPT ZYDIS)
  set(stem ${static_parts}/${library})
  add_custom_command(OUTPUT ${stem}.o DEPENDS ${converter} ${${library}_LIBRARY}
                     COMMAND /usr/bin/python3 ${converter} ${${library}_LIBRARY} > ${stem}.s
                     COMMAND ${CMAKE_CXX_COMPILER} -c ${stem}.s -o ${stem}.o)
  list(APPEND converted ${stem}.o)
endforeach()

pkg_check_modules(archives REQUIRED libzstd libelf libdeflate liblzma libtraceevent libmd ncursesw
                  absl_flat_hash_map absl_flat_hash_set absl_hash absl_strings)
add_executable(static_backtrail EXCLUDE_FROM_ALL cmake/static/fmt.cpp cmake/static/no_loading.cpp
               $<TARGET_OBJECTS:entry> ${converted})
set_target_properties(static_backtrail PROPERTIES OUTPUT_NAME backtrail
                      RUNTIME_OUTPUT_DIRECTORY ${static_folder})
target_link_options(static_backtrail PRIVATE -static -s -Wl,--wrap=dlopen)
target_link_libraries(static_backtrail PRIVATE -Wl,--start-group $<TARGET_FILE:core> ${tbb_archive}
                      ${archives_STATIC_LIBRARIES} ${IBERTY_LIBRARY} -Wl,--end-group)
add_dependencies(static_backtrail core static_tbb)

add_custom_target(static COMMAND ${CMAKE_SOURCE_DIR}/tools/static-notices > ${static_folder}/NOTICES)
add_dependencies(static static_backtrail)
