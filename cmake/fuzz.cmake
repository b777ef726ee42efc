# The parsers' fuzz targets. Unit tests replay old findings through them; `make fuzz` links them
# with libFuzzer.

add_library(fuzzed STATIC EXCLUDE_FROM_ALL tests/fuzz/binary.cpp tests/fuzz/lists.cpp
            tests/fuzz/recording.cpp)
target_link_libraries(fuzzed PUBLIC core)
compile_by_folder(fuzzed)

if(BACKTRAIL_SANITIZE MATCHES fuzzer)
  foreach(target binary lists recording)
    add_executable(fuzz_${target} EXCLUDE_FROM_ALL tests/fuzz/entry.cpp)
    target_compile_definitions(fuzz_${target} PRIVATE BT_FUZZ_TARGET=${target})
    target_link_libraries(fuzz_${target} PRIVATE fuzzed -fsanitize=fuzzer)
  endforeach()
endif()
