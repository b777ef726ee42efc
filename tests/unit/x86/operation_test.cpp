#include "record/x86/lookahead/operation.h"

#include <gtest/gtest.h>

#include <vector>

#include "binary/isa/operands.h"

namespace bt::record {
namespace {

using Code = std::vector<u8>;

// The traced program chooses these bytes, so running one would hand it the recorder.
TEST(Operation, RefusesWhatReachesBeyondItsOperands) {
  const Code refused[] = {
      {0x0f, 0x31},                                // rdtsc
      {0x0f, 0xa2},                                // cpuid
      {0x48, 0x0f, 0xc7, 0xf0},                    // rdrand %rax
      {0x9d},                                      // popf
      {0xd7},                                      // xlat
      {0x8e, 0xe0},                                // mov %eax, %fs
      {0xf3, 0x48, 0x0f, 0xae, 0xd0},              // wrfsbase %rax
      {0x0f, 0x01, 0xef},                          // wrpkru
      {0x48, 0x0f, 0xab, 0x07},                    // bts %rax, (%rdi)
      {0x66, 0x0f, 0xf7, 0xc1},                    // maskmovdqu
      {0x0f, 0xae, 0x07},                          // fxsave (%rdi)
      {0x0f, 0xae, 0x2f},                          // xrstor (%rdi)
      {0x0f, 0x01, 0xfc},                          // clzero
      {0x62, 0xf2, 0x7d, 0x49, 0xc6, 0x0c, 0x8f},  // vgatherpf0dps
      {0xa2, 1, 2, 3, 4, 5, 6, 7, 8},              // movabs %al, address
      {0xc8, 0, 0, 0},                             // enter
      {0xc7, 0xf8, 0, 0, 0, 0},                    // xbegin
  };
  NativeRunner runner;
  for (const Code& code : refused) {
    SCOPED_TRACE(testing::PrintToString(code));
    ASSERT_EQ(isa::decode(code, 0)->length, code.size());
    EXPECT_EQ(prepare_operation(code, runner).kind, Operation::Kind::kUnknowable);
  }
}

TEST(Operation, NeverRunsAGatherOrScatterItself) {
  NativeRunner runner;
  for (const Code& code : {Code{0xc4, 0xe2, 0x6d, 0x90, 0x04, 0x8f},           // vpgatherdd
                           Code{0x62, 0xf2, 0x7d, 0x49, 0xa0, 0x04, 0x8f}}) {  // vpscatterdd
    const Operation op = prepare_operation(code, runner);
    EXPECT_NE(op.kind, Operation::Kind::kNative);
    EXPECT_EQ(op.installed, 0U);
  }
}

// This needs no CPU that has the instructions.
TEST(Operation, RedirectsMemoryOperandsAndKeepsTheRest) {
  const struct {
    Code code;
    i32 displacement;
    u8 size;
    bool writes;
  } cases[] = {
      // vmovdqu8 %zmm16, 0x40(%rdi,%r9,2){%k1}
      {{0x62, 0xa1, 0x7f, 0x49, 0x7f, 0x44, 0x4f, 0x01}, 0x40, 64, true},
      // vpcmpb $4, -0x20(%rsi), %ymm17, %k2
      {{0x62, 0xf3, 0x75, 0x20, 0x3f, 0x56, 0xff, 0x04}, -0x20, 32, false},
      // vaddps 8(%rax){1to16}, %zmm1, %zmm2
      {{0x62, 0xf1, 0x74, 0x58, 0x58, 0x50, 0x02}, 8, 4, false},
      // lock addl $0x11223344, %fs:0x10(%r13d)
      {{0x64, 0x67, 0xf0, 0x41, 0x81, 0x45, 0x10, 0x44, 0x33, 0x22, 0x11}, 0x10, 4, true},
  };
  NativeRunner runner;
  for (const auto& [code, displacement, size, writes] : cases) {
    SCOPED_TRACE(testing::PrintToString(code));
    const Operation op = prepare_operation(code, runner);
    ASSERT_EQ(op.kind, Operation::Kind::kNative);
    EXPECT_EQ(op.memory.displacement, displacement);
    EXPECT_EQ(op.size, size);
    EXPECT_EQ(op.writes_memory, writes);

    isa::DetailedInstruction before;
    isa::DetailedInstruction after;
    const u8* installed = runner.operand().data() + op.installed;
    ASSERT_TRUE(isa::decode_detailed(code, 0, before));
    ASSERT_TRUE(isa::decode_detailed({installed, isa::kLongestInstruction}, 0, after));
    ASSERT_EQ(after.zydis.mnemonic, before.zydis.mnemonic);
    for (size_t i = 0; i < before.operands().size(); ++i) {
      const ZydisDecodedOperand& old = before.operands()[i];
      const ZydisDecodedOperand& now = after.operands()[i];
      EXPECT_EQ(now.size, old.size);
      if (old.type == ZYDIS_OPERAND_TYPE_MEMORY) {
        EXPECT_EQ(now.mem.base, ZYDIS_REGISTER_RIP);
        EXPECT_EQ(now.mem.segment, ZYDIS_REGISTER_DS);
        EXPECT_EQ(installed + after.length + now.mem.disp.value, runner.operand().data());
      } else if (old.type == ZYDIS_OPERAND_TYPE_REGISTER) {
        EXPECT_EQ(now.reg.value, old.reg.value);
      } else {
        EXPECT_EQ(now.imm.value.u, old.imm.value.u);
      }
    }
  }
}

}  // namespace
}  // namespace bt::record
