# What `make install` copies, and the Debian package that `make deb` makes of it.

include(GNUInstallDirs)
set(generated ${CMAKE_BINARY_DIR}/share)
add_custom_target(generated COMMAND ${CMAKE_SOURCE_DIR}/tools/generate-share $<TARGET_FILE:backtrail>
                                    ${generated})
add_dependencies(generated backtrail)

install(TARGETS backtrail)
install(DIRECTORY ${generated}/ TYPE DATA)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Backtrail project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler that shows where time goes, and by which path")
set(CPACK_PACKAGE_DESCRIPTION
    "Backtrail reads and writes perf.data and takes perf's commands and options.\n\
It shows costs by source line and inlined function, and records branches in\n\
software where there is no hardware for it.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded on demand.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, libllvm19, libc6-dbg")
include(CPack)
