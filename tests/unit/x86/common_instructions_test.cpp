#include "record/x86/lookahead/common_instructions.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <vector>

#include "record/x86/lookahead/look_ahead.h"

// The oracles are Zydis for what the bytes mean, and this CPU for what they do.
namespace bt::record {
namespace {

using Code = std::vector<u8>;
using Kind = Operation::Kind;

// Every opcode and ModRM byte, under each combination of prefixes, with random bytes behind them.
template <class Visit>
void for_each_encoding(std::mt19937_64& random, const Visit& visit) {
  constexpr u8 kPrefixes[] = {0, 0x66, 0xf2, 0xf3};
  for (int variant = 0; variant < 32; ++variant) {
    for (int opcode_and_modrm = 0; opcode_and_modrm < 1 << 16; ++opcode_and_modrm) {
      Code code;
      if (variant & 1) code.push_back(0x64);
      if (const u8 prefix = kPrefixes[variant / 8]) code.push_back(prefix);
      if (variant & 2) code.push_back(0x40 | random() % 16);
      if (variant & 4) code.push_back(0x0f);
      code.push_back(opcode_and_modrm >> 8);
      code.push_back(opcode_and_modrm);
      while (code.size() < isa::kLongestInstruction) code.push_back(random());
      visit(code);
    }
  }
}

bool is_integer(const Operation& op) {
  return op.kind == Kind::kMove || op.kind == Kind::kMoveIf || op.kind == Kind::kSetIf ||
         op.kind == Kind::kArithmetic;
}

TEST(CommonInstructions, DecodeAsInZydis) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  NativeRunner runner;
  size_t count = 0;
  size_t native_count = 0;
  const auto installed_code = [&](const Operation& op) {
    const u8* start = runner.operand().data() + op.installed;
    const auto decoded = isa::decode({start, isa::kLongestInstruction}, 0);
    return op.installed && decoded ? Code(start, start + decoded->length) : Code();
  };
  for_each_encoding(random, [&](const Code& code) {
    runner.forget_all();
    const std::optional<Operation> common = prepare_common_instruction(code, runner);
    if (!common || HasFailure()) return;
    const Operation& ours = *common;
    const Code our_code = installed_code(ours);
    ++count;
    native_count += !our_code.empty();
    const auto decoded = isa::decode(code, 0);
    ASSERT_TRUE(decoded && decoded->length == ours.length) << testing::PrintToString(code);
    runner.forget_all();
    const Operation theirs = prepare_operation(Bytes(code).first(ours.length), runner);
    if (!is_integer(ours)) {
      ASSERT_EQ(ours, theirs) << testing::PrintToString(code);
      ASSERT_EQ(our_code, installed_code(theirs)) << testing::PrintToString(code);
      return;
    }
    ASSERT_EQ(theirs.kind, Kind::kNative) << testing::PrintToString(code);
    ASSERT_EQ(std::tuple(ours.memory, +ours.writes_memory, ours.has_memory ? ours.size : 0),
              std::tuple(theirs.memory, +theirs.writes_memory, theirs.size))
        << testing::PrintToString(code);
  });
  EXPECT_GT(count, 200000U);
  EXPECT_GT(native_count, 50000U);
}

// Runs instructions on a copy of this process.
class CommonInstructionsOnTheCpu : public testing::Test {
 protected:
  static constexpr size_t kPage = 4096;
  static constexpr size_t kData = 2 * kPage;  // where two pages of it meet
  struct Result {
    Ending ending;
    std::array<u64, 16> general;
    u64 flags;
    std::array<u8, 32> data;

    bool operator==(const Result&) const = default;
  };

  void SetUp() override {
    ASSERT_EQ(mprotect(at(0), kPage, PROT_READ | PROT_WRITE | PROT_EXEC), 0);
  }

  u8* at(size_t offset) { return pages_.writable().data() + offset; }
  u64 address_of(size_t offset) { return reinterpret_cast<u64>(at(offset)); }

  // Carries, signs and zeros arise at the edges of each size.
  u64 edgy_value() {
    const u64 edge = u64{1} << ((8 << random_() % 4) - random_() % 2) % 64;
    const u64 values[] = {random_(), random_() % 3, edge - random_() % 2, -edge, ~u64{0}};
    return values[random_() % std::size(values)];
  }

  CpuRegisters registers_for(const Operation& op) {
    CpuRegisters registers{.flags = random_() & cpu_flag::kArithmetic};
    for (u64& value : registers.general) value = edgy_value();
    const MemoryOperand& memory = op.memory;
    const size_t operand = kData - random_() % 10;
    const u64 content = edgy_value();
    std::memcpy(at(operand), &content, sizeof content);
    u64 rest = address_of(operand) - memory.displacement;
    if (memory.index != kNoRegister) rest -= registers.general[memory.index] * memory.scale;
    if (memory.base != kNoRegister) registers.general[memory.base] = rest;
    return registers;
  }

  Result run(const Code& instruction, CpuRegisters registers) {
    constexpr size_t kEnd = 64;
    constexpr u64 kAmpleWork = 100'000;
    std::ranges::copy(instruction, at(kEnd - instruction.size()));
    *at(kEnd) = 0xcc;  // int3
    registers.ip = address_of(kEnd - instruction.size());
    copy_.reset(process_, gettid());
    const Path& path =
        look_ahead_.run(registers, kAmpleWork, copy_, [](VectorState&) { return false; });
    Result result{path.ending, path.registers.general, path.registers.flags};
    EXPECT_TRUE(copy_.read(address_of(kData - 16), result.data));
    return result;
  }

  std::mt19937_64 random_{2};  // NOLINT(bugprone-random-generator-seed)
  MappedMemory pages_ = MappedMemory::anonymous(3 * kPage);
  ProcessMemory process_{gettid()};
  MemoryCopy copy_;
  LookAhead look_ahead_;
};

TEST_F(CommonInstructionsOnTheCpu, GiveTheSameRegistersFlagsAndMemory) {
  size_t completed = 0;
  for_each_encoding(random_, [&](Code code) {
    const std::optional<Operation> interpreted_op = prepare_interpreted_instruction(code);
    if (!interpreted_op) return;
    const Operation& op = *interpreted_op;
    const bool can_aim = op.memory.base != kNoRegister && op.memory.base != op.memory.index;
    if (HasFailure() || !is_integer(op) || (op.has_memory && (!can_aim || random_() % 4))) return;
    code.resize(op.length);
    const CpuRegisters registers = registers_for(op);
    const Result interpreted = run(code, registers);
    code.insert(code.begin(), 0x3e);  // a prefix without effect, which makes the CPU run it
    ASSERT_EQ(interpreted, run(code, registers)) << testing::PrintToString(code);
    completed += interpreted.ending == Ending::kSystemCall;
    code.resize(isa::kLongestInstruction);
    ASSERT_FALSE(prepare_interpreted_instruction(code));
  });
  EXPECT_GT(completed, 50000U);
}

}  // namespace
}  // namespace bt::record
