# The parsers' fuzz targets. Unit tests replay old findings through them; `make fuzz` links them
# with libFuzzer.

add_library(fuzzed_binary STATIC EXCLUDE_FROM_ALL tests/fuzz/binary.cpp)
target_link_libraries(fuzzed_binary PUBLIC unwind)
add_library(fuzzed_lists STATIC EXCLUDE_FROM_ALL tests/fuzz/lists.cpp)
target_link_libraries(fuzzed_lists PUBLIC source)
# Of the output layer it needs only the header's printer, which parses the feature sections.
add_library(fuzzed_recording STATIC EXCLUDE_FROM_ALL tests/fuzz/recording.cpp
            src/output/header_text.cpp src/output/attr_text.cpp)
target_link_libraries(fuzzed_recording PUBLIC doctor)

if(BACKTRAIL_SANITIZE MATCHES fuzzer)
  foreach(target binary lists recording)
    add_executable(fuzz_${target} EXCLUDE_FROM_ALL tests/fuzz/entry.cpp)
    target_compile_definitions(fuzz_${target} PRIVATE BT_FUZZ_TARGET=${target})
    target_link_libraries(fuzz_${target} PRIVATE fuzzed_${target} -fsanitize=fuzzer)
  endforeach()
endif()
