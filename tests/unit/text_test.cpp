#include "base/text.h"

#include <gtest/gtest.h>

namespace bt {
namespace {

TEST(Printable, KeepsTextAndEscapesControls) {
  EXPECT_EQ(printable("größe<int> 日本"), "größe<int> 日本");
  EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");  // the one-character form of ESC [
  EXPECT_EQ(printable("\xff\xe6\x97"), "\\xff\\xe6\\x97");
}

TEST(TakeLine, IgnoresHowTheFileWasSaved) {
  std::string_view text = "\xef\xbb\xbfone\r\ntwo";
  EXPECT_EQ(take_line(text), "one");
  EXPECT_EQ(take_line(text), "two");
  EXPECT_TRUE(text.empty());
}

}  // namespace
}  // namespace bt
