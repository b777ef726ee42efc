#include "binary/isa/instruction.h"

#include <gtest/gtest.h>

#include <vector>

namespace bt::isa {
namespace {

// Encodings are from the Intel manual's opcode map.
TEST(Instruction, KnowsLengthTransferAndTarget) {
  using enum Transfer;
  const struct {
    std::vector<u8> code;
    Transfer transfer;
    u64 target;
  } cases[] = {
      {{0x90}, kNone, 0},
      {{0x62, 0xf1, 0xfd, 0x48, 0x6f, 0x07}, kNone, 0},  // vmovdqa64 (%rdi), %zmm0
      {{0xc7, 0xf8, 1, 0, 0, 0}, kNone, 0},              // xbegin
      {{0x74, 0xfe}, kConditional, 0x1000},
      {{0xe2, 0x10}, kConditional, 0x1012},  // loop
      {{0xe9, 0, 1, 0, 0}, kJump, 0x1105},
      {{0xff, 0x25, 0, 1, 0, 0}, kIndirectJump, 0},
      {{0xe8, 0xfb, 0xfe, 0xff, 0xff}, kCall, 0xf00},
      {{0xff, 0xd0}, kIndirectCall, 0},
      {{0xf3, 0xc3}, kReturn, 0},
      {{0xcb}, kFar, 0},
      {{0x0f, 0x05}, kSyscall, 0},
      {{0xcc}, kInterrupt, 0},
      {{0x0f, 0x0b}, kTrap, 0},
  };
  for (const auto& [code, transfer, target] : cases) {
    SCOPED_TRACE(testing::PrintToString(code));
    const auto instruction = decode(code, 0x1000);
    ASSERT_TRUE(instruction);
    EXPECT_EQ(instruction->length, code.size());
    EXPECT_EQ(instruction->transfer, transfer);
    EXPECT_EQ(instruction->target, target);
    EXPECT_FALSE(decode(Bytes(code).first(code.size() - 1), 0x1000));
  }
}

}  // namespace
}  // namespace bt::isa
