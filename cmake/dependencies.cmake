# The target `libraries`. tools/packages.txt names their Debian packages, docs/licences.md their terms.

find_package(PkgConfig REQUIRED)
pkg_check_modules(linked REQUIRED IMPORTED_TARGET
                  fmt tbb libzstd libelf libdeflate liblzma libtraceevent libmd ncursesw)
pkg_check_modules(libdebuginfod REQUIRED libdebuginfod)  # its header; the library is loaded on demand
find_package(absl REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_path(IBERTY_INCLUDE demangle.h PATH_SUFFIXES libiberty REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
if(on_x86)
  find_library(IPT_LIBRARY ipt REQUIRED)
else()
  find_library(IPT_LIBRARY ipt)  # distributions have it only for x86
endif()
find_path(PROTOZERO_INCLUDE protozero/pbf_writer.hpp REQUIRED)

add_library(libraries INTERFACE)
target_include_directories(libraries SYSTEM INTERFACE ${IBERTY_INCLUDE} ${PROTOZERO_INCLUDE})
target_link_libraries(libraries INTERFACE PkgConfig::linked absl::flat_hash_map absl::flat_hash_set
                      absl::hash absl::strings ${IBERTY_LIBRARY} ${ZYDIS_LIBRARY} ${CMAKE_DL_LIBS})
