// Inputs that once broke a parser, named after their fuzz target. Under the sanitizers, a relapse
// aborts.
#include <gtest/gtest.h>

#include <filesystem>

#include "../fuzz/targets.h"
#include "base/file.h"

namespace bt::fuzz {
namespace {

TEST(FuzzReproducers, NoneBreaksItsParser) {
  size_t count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(BACKTRAIL_REPRODUCERS)) {
    const std::string name = entry.path().filename();
    const std::string text = read_regular_file(entry.path()).value();
    const std::vector<u8> input(text.begin(), text.end());
    const auto target = name.starts_with("recording-") ? recording
                        : name.starts_with("binary-")  ? binary
                                                       : lists;
    EXPECT_NO_THROW(target(input)) << name;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace bt::fuzz
