# Libraries. tools/packages.txt names their Debian packages, docs/licences.md their terms.

find_package(PkgConfig REQUIRED)
foreach(module fmt tbb libzstd libelf libdeflate liblzma libtraceevent)
  pkg_check_modules(${module} REQUIRED IMPORTED_TARGET ${module})
endforeach()
pkg_check_modules(libmd REQUIRED IMPORTED_TARGET libmd)
pkg_check_modules(ncursesw REQUIRED IMPORTED_TARGET ncursesw)
pkg_check_modules(libdebuginfod REQUIRED libdebuginfod)  # its header; the library is loaded on demand
find_package(absl REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_library(IPT_LIBRARY ipt REQUIRED)
find_path(PROTOZERO_INCLUDE protozero/pbf_writer.hpp REQUIRED)
