#include "replay/unwind/code_reading.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <elf.h>

#include <deque>

#include "binary/isa/operands.h"

namespace bt::unwind {
namespace {

using namespace std::string_view_literals;
using isa::Transfer;

// Registers have their DWARF numbers here.
constexpr u8 kRbp = 6;
constexpr u8 kRsp = 7;
constexpr u8 kGeneralRegisters = 16;
constexpr u8 kReturnColumn = 16;
constexpr u8 kCalleeSaved[] = {3, kRbp, 12, 13, 14, 15};
constexpr u8 kCallerSaved[] = {0, 1, 2, 4, 5, 8, 9, 10, 11};
constexpr size_t kLargestFunction = 50'000;  // instructions

// The size of FF /2, an indirect call, from its operand bytes; 0 for another instruction.
size_t indirect_call_size(u8 modrm, u8 sib) {
  if ((modrm >> 3 & 7) != 2) return 0;
  const int mode = modrm >> 6;
  if (mode == 3) return 2;
  const bool has_sib = (modrm & 7) == 4;
  const bool has_long_offset = mode == 2 || (mode == 0 && ((has_sib ? sib : modrm) & 7) == 5);
  return 2 + has_sib + (has_long_offset ? 4 : mode);
}

// That of the general register which this one is, or is a part of.
std::optional<u8> dwarf_number(ZydisRegister name) {
  constexpr u8 kNumbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return std::nullopt;
  return kNumbers[whole - ZYDIS_REGISTER_RAX];
}

// A value, in terms of the registers and memory at the first instruction that was followed. A base
// beyond the registers stands for a stack pointer that was aligned, or moved by a variable amount.
struct Symbolic {
  enum class Form : u8 { kUnknown, kSum, kWordAtSum };
  Form form = Form::kUnknown;
  u8 base = 0;
  i64 offset = 0;

  bool operator==(const Symbolic&) const = default;
  bool is_sum() const { return form == Form::kSum; }
  Symbolic plus(i64 amount) const {
    return is_sum() ? Symbolic{form, base, offset + amount} : Symbolic();
  }
  static Symbolic first(u8 number) { return {Form::kSum, number}; }
};

class SymbolicState {
 public:
  SymbolicState() {
    for (u8 number = 0; number < kGeneralRegisters; ++number)
      registers_[number] = Symbolic::first(number);
  }

  const Symbolic& operator[](u8 number) const { return registers_[number]; }

  Symbolic word_at(Symbolic address) const {
    if (!address.is_sum()) return {};
    const auto found = std::ranges::find(stored_, address, &Stored::first);
    if (found != stored_.end()) return found->second;
    return {Symbolic::Form::kWordAtSum, address.base, address.offset};
  }

  void execute(const isa::DetailedInstruction& in) {
    if (in.is_call()) {
      for (const u8 number : kCallerSaved) registers_[number] = {};
    } else if (in.transfer != Transfer::kReturn && !execute_exactly(in)) {
      for (const ZydisDecodedOperand& operand : in.operands())
        if (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) write(operand, {});
    }
    if (registers_[kRsp] == Symbolic() && next_base_ < UINT8_MAX)
      registers_[kRsp] = Symbolic::first(next_base_++);
  }

 private:
  using Stored = std::pair<Symbolic, Symbolic>;  // an address, and what was put there

  bool execute_exactly(const isa::DetailedInstruction& in) {
    if (in.zydis.operand_width != 64) return false;
    const ZydisDecodedOperand& first = in.operand_storage[0];
    const ZydisDecodedOperand& second = in.operand_storage[1];
    switch (in.zydis.mnemonic) {
      case ZYDIS_MNEMONIC_PUSH:
        push(read(first));
        return true;
      case ZYDIS_MNEMONIC_PUSHFQ:
        push({});
        return true;
      case ZYDIS_MNEMONIC_POP:
        write(first, pop());
        return true;
      case ZYDIS_MNEMONIC_POPFQ:
        pop();
        return true;
      case ZYDIS_MNEMONIC_LEAVE:
        registers_[kRsp] = registers_[kRbp];
        registers_[kRbp] = pop();
        return true;
      case ZYDIS_MNEMONIC_MOV:
        write(first, read(second));
        return true;
      case ZYDIS_MNEMONIC_LEA:
        write(first, address_of(second));
        return true;
      case ZYDIS_MNEMONIC_ADD:
      case ZYDIS_MNEMONIC_SUB: {
        if (second.type != ZYDIS_OPERAND_TYPE_IMMEDIATE) return false;
        const i64 amount = second.imm.value.s;
        write(first, read(first).plus(in.zydis.mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount));
        return true;
      }
      default:
        return false;
    }
  }

  Symbolic address_of(const ZydisDecodedOperand& operand) const {
    const std::optional<u8> base = dwarf_number(operand.mem.base);
    if (!base || operand.mem.index != ZYDIS_REGISTER_NONE) return {};
    return registers_[*base].plus(operand.mem.disp.value);
  }

  Symbolic read(const ZydisDecodedOperand& operand) const {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) return word_at(address_of(operand));
    const std::optional<u8> number = operand.type == ZYDIS_OPERAND_TYPE_REGISTER
                                         ? dwarf_number(operand.reg.value)
                                         : std::nullopt;
    return number ? registers_[*number] : Symbolic();
  }

  void write(const ZydisDecodedOperand& operand, Symbolic value) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) store(address_of(operand), value);
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return;
    if (const std::optional<u8> number = dwarf_number(operand.reg.value))
      registers_[*number] = value;
  }

  void store(Symbolic address, Symbolic value) {
    const bool is_on_stack =
        address.base == kRsp || address.base == kRbp || address.base >= kGeneralRegisters;
    if (!address.is_sum() || !is_on_stack) return;
    std::erase_if(stored_, [&](const Stored& each) { return each.first == address; });
    stored_.emplace_back(address, value);
  }

  void push(Symbolic value) { store(registers_[kRsp] = registers_[kRsp].plus(-8), value); }
  Symbolic pop() { return word_at(std::exchange(registers_[kRsp], registers_[kRsp].plus(8))); }

  std::array<Symbolic, kGeneralRegisters> registers_;
  std::vector<Stored> stored_;
  u8 next_base_ = kGeneralRegisters;
};

// For a state whose callee-saved registers are the caller's, with the return address at `slot`.
std::optional<FrameRule> rule_of_state(const SymbolicState& state, Symbolic slot) {
  using Form = Symbolic::Form;
  using RuleKind = RegisterRule::Kind;
  if (!slot.is_sum() || slot.base >= kGeneralRegisters ||
      state.word_at(slot) != Symbolic{Form::kWordAtSum, slot.base, slot.offset} ||
      (slot.base == kRsp && slot.offset < 0))
    return std::nullopt;
  FrameRule rule{
      .base_register = slot.base, .base_offset = slot.offset + 8, .return_register = kReturnColumn};
  for (const u8 number : kCalleeSaved) {
    const Symbolic& value = state[number];
    if (value == Symbolic::first(number)) continue;
    if (value.form == Form::kWordAtSum && value.base == slot.base)
      rule.registers.push_back({RuleKind::kSavedAtOffset, number, value.offset - rule.base_offset});
    else if (value.base < kGeneralRegisters && value == Symbolic::first(value.base))
      rule.registers.push_back({RuleKind::kInRegister, number, value.base});
    else
      rule.registers.push_back({RuleKind::kUndefined, number});
  }
  rule.registers.push_back({RuleKind::kSavedAtOffset, kReturnColumn, -8});
  return rule;
}

bool is_operand(const ZydisDecodedOperand& operand, ZydisRegister name) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.reg.value == name;
}

// Through a table of the linker's, as in the PLT. Any other indirect jump may stay in the function.
bool is_tail_call(const isa::DetailedInstruction& in) {
  const ZydisDecodedOperand& target = in.operand_storage[0];
  return in.transfer == Transfer::kIndirectJump && target.type == ZYDIS_OPERAND_TYPE_MEMORY &&
         target.mem.base == ZYDIS_REGISTER_RIP;
}

// Where the return address is, if this instruction gives that away.
std::optional<Symbolic> return_slot(const isa::DetailedInstruction& in,
                                    const SymbolicState& state) {
  if (in.transfer == Transfer::kReturn) return state[kRsp];
  // The PLT pushes arguments for the dynamic loader, over a return address that was on top.
  if (is_tail_call(in) && state[kRsp].is_sum() && state[kRsp].base == kRsp)
    return state[kRsp].offset < 0 ? Symbolic() : state[kRsp];
  const bool makes_frame_record = in.zydis.mnemonic == ZYDIS_MNEMONIC_MOV &&
                                  is_operand(in.operand_storage[0], ZYDIS_REGISTER_RBP) &&
                                  is_operand(in.operand_storage[1], ZYDIS_REGISTER_RSP) &&
                                  state.word_at(state[kRsp]) == Symbolic::first(kRbp);
  if (makes_frame_record && state[kRsp].plus(8) == Symbolic::first(kRsp))
    return Symbolic::first(kRsp);
  return std::nullopt;
}

bool goes_on(Transfer transfer) {
  return transfer == Transfer::kNone || transfer == Transfer::kConditional ||
         transfer == Transfer::kCall || transfer == Transfer::kIndirectCall ||
         transfer == Transfer::kSyscall;
}

}  // namespace

bool is_signal_return(u16 machine, Bytes code) {
  const std::string_view start = as_text(code);
  if (machine == EM_AARCH64) return start.starts_with("\x68\x11\x80\xd2\x01\x00\x00\xd4"sv);
  return machine == EM_X86_64 && (start.starts_with("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv) ||
                                  start.starts_with("\xb8\x0f\0\0\0\x0f\x05"sv));
}

bool is_fiber_return(u16 machine, Bytes code) {
  std::string_view start = as_text(code);
  if (start.starts_with("\xf3\x0f\x1e\xfa"sv)) start.remove_prefix(4);  // endbr64
  // makecontext's takes its link off the stack; Boost.Context's calls _exit(0), and halts.
  return machine == EM_X86_64 &&
         (start.starts_with("\x48\x89\xdc\x48\x8b\x3c\x24"sv) ||
          (start.starts_with("\x48\x31\xff\xe8"sv) && start.size() > 8 && start[8] == '\xf4'));
}

bool follows_call(u16 machine, Bytes before) {
  if (machine == EM_AARCH64) {
    const u32 instruction = load<u32>(&before[kLongestCall - 4]);
    return instruction >> 26 == 0x25 || (instruction & 0xfefff000) == 0xd63f0000;
  }
  if (machine != EM_X86_64 || before[kLongestCall - 5] == 0xe8) return true;
  for (size_t size = 2; size <= kLongestCall; ++size) {
    const size_t at = kLongestCall - size;
    if (before[at] == 0xff &&
        indirect_call_size(before[at + 1], size > 2 ? before[at + 2] : 0) == size)
      return true;
  }
  return false;
}

// A call may never return, so ways without calls are tried first.
std::optional<DerivedRule> derive_rule(const CodeReader& code, u64 address, bool is_return_address,
                                       size_t most_steps) {
  struct Way {
    u64 address;
    SymbolicState state;
    std::vector<Symbolic> at_calls;  // the stack pointer
  };
  std::deque<Way> ways = {{address}};
  if (is_return_address) ways[0].at_calls.push_back(Symbolic::first(kRsp));
  std::optional<DerivedRule> doubtful;
  absl::flat_hash_set<u64> seen;
  isa::DetailedInstruction in;
  while (!ways.empty()) {
    Way way = std::move(ways.front());
    ways.pop_front();
    while (seen.size() < most_steps && seen.insert(way.address).second &&
           isa::decode_detailed(code(way.address), way.address, in)) {
      if (const std::optional<Symbolic> slot = return_slot(in, way.state)) {
        std::optional<FrameRule> rule = rule_of_state(way.state, *slot);
        if (rule && !std::ranges::count(way.at_calls, *slot)) return DerivedRule{std::move(*rule)};
        if (rule && !doubtful) doubtful = {std::move(*rule), true};
        break;
      }
      way.state.execute(in);
      if (in.transfer == Transfer::kConditional)
        ways.push_front({in.target, way.state, way.at_calls});
      if (!goes_on(in.transfer) && in.transfer != Transfer::kJump) break;
      way.address = in.transfer == Transfer::kJump ? in.target : way.address + in.length;
      if (!in.is_call()) continue;
      if (!std::ranges::count(way.at_calls, way.state[kRsp]))
        way.at_calls.push_back(way.state[kRsp]);
      ways.push_back(std::move(way));
      break;
    }
  }
  return doubtful;
}

// Every way through the function must agree on the stack pointer at each instruction.
std::optional<i64> fixed_frame_size(const CodeReader& code, u64 start, u64 end, u64 address) {
  struct Way {
    u64 address;
    SymbolicState state;
  };
  std::vector<Way> ways = {{start, {}}};
  absl::flat_hash_map<u64, Symbolic> stack_pointers;
  std::vector<u64> after_jumps;
  std::optional<SymbolicState> at_table_jump;
  isa::DetailedInstruction in;
  while (!ways.empty() && stack_pointers.size() < kLargestFunction) {
    Way way = std::move(ways.back());
    ways.pop_back();
    while (way.address - start < end - start) {
      const auto [known, is_new] = stack_pointers.try_emplace(way.address, way.state[kRsp]);
      if (!is_new && known->second == way.state[kRsp]) break;
      if (!is_new || !known->second.is_sum() || known->second.base != kRsp) return std::nullopt;
      if (!isa::decode_detailed(code(way.address), way.address, in)) break;
      way.state.execute(in);
      if (in.is_direct() && !in.is_call()) ways.push_back({in.target, way.state});
      if (in.transfer == Transfer::kIndirectJump && way.state[kRsp] != Symbolic::first(kRsp))
        at_table_jump = way.state;
      way.address += in.length;
      if (goes_on(in.transfer)) continue;
      after_jumps.push_back(way.address);
      break;
    }
    // The cases of a switch are what nothing else leads to.
    for (; ways.empty() && at_table_jump && !after_jumps.empty(); after_jumps.pop_back()) {
      u64 next = after_jumps.back();
      while (next < end && isa::decode_detailed(code(next), next, in) &&
             in.zydis.mnemonic == ZYDIS_MNEMONIC_NOP)
        next += in.length;
      if (!stack_pointers.contains(next)) ways.push_back({next, *at_table_jump});
    }
  }
  const auto found = stack_pointers.find(address);
  if (!ways.empty() || found == stack_pointers.end()) return std::nullopt;
  return 8 - found->second.offset;
}

}  // namespace bt::unwind
