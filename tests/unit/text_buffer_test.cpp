#include "base/text_buffer.h"

#include <gtest/gtest.h>

namespace bt {
namespace {

TEST(TextBuffer, HexAgreesWithFmt) {
  for (const u64 pattern : {u64{0x0123456789abcdef}, u64{0xfa9b8c7d6e5f4031}}) {
    for (int shift = 0; shift < 64; ++shift) {
      const u64 value = pattern >> shift;
      TextBuffer out;
      out.wide_hex(value).hex(value, 16).hex(value);
      EXPECT_EQ(out.view(), fmt::format("{0:16x}{0:16x}{0:x}", value));
    }
  }
}

}  // namespace
}  // namespace bt
