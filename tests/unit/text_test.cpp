#include "base/text.h"

#include <gtest/gtest.h>

namespace bt {
namespace {

TEST(Printable, KeepsTextAndEscapesControls) {
  EXPECT_EQ(printable("größe<int> 日本"), "größe<int> 日本");
  EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");  // the one-character form of ESC [
  EXPECT_EQ(printable("a\u202eb\u202c\x7f"), "a\\u202eb\\u202c\\x7f");
  EXPECT_EQ(printable("\xff\xe6\x97"), "\\xff\\xe6\\x97");
}

TEST(TakeLine, IgnoresHowTheFileWasSaved) {
  std::string_view text = "\xef\xbb\xbfone\r\ntwo";
  EXPECT_EQ(take_line(text), "one");
  EXPECT_EQ(take_line(text), "two");
  EXPECT_TRUE(text.empty());
}

TEST(Text, SavedLinesOfAnyLengthEndAtAnyLineEnd) {
  for (const std::string_view end : {"\n", "\r\n", "\r"})
    for (size_t length = 1; length < 600; ++length) {
      const std::string line(length, 'x');
      const std::string text = std::string(line).append(end).append(line);
      std::string_view rest = text;
      ASSERT_EQ(take_saved_line(rest), line);
      ASSERT_EQ(take_saved_line(rest), line);
      ASSERT_TRUE(rest.empty());
    }
}

}  // namespace
}  // namespace bt
