# Debian's cross compiler, with the libraries in CMAKE_SYSROOT: see `make test-aarch64`.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR}
    ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)

# Scripts that run the programs under QEMU.
foreach(program backtrail unit_tests)
  set(script ${CMAKE_BINARY_DIR}/emulated/${program})
  file(WRITE ${script} "#!/bin/sh\nexec qemu-aarch64 -L '${CMAKE_SYSROOT}' -0 \"$0\" "
                       "'${CMAKE_BINARY_DIR}/${program}' \"$@\"\n")
  file(CHMOD ${script} PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endforeach()
