#include "record/x86/lookahead/look_ahead.h"

#include <algorithm>
#include <cstring>

#include "base/byte_reader.h"
#include "record/x86/lookahead/registers.h"

namespace bt::record {
namespace {

using Kind = Operation::Kind;

// Work is counted in instructions.
constexpr u64 kStringBytesPerWork = 16;

// The conditions 0 to 3 are loopne, loope, loop and jrcxz.
bool counted_loop_jumps(u8 condition, u64& count, u64 flags) {
  if (condition == 3) return count == 0;
  return --count != 0 && (condition == 2 || !(flags & cpu_flag::kZero) == !condition);
}

bool has_choice(isa::Transfer transfer) {
  using enum isa::Transfer;
  return transfer == kConditional || transfer == kIndirectJump || transfer == kIndirectCall;
}

Bytes bytes_of(const u64& value) { return {reinterpret_cast<const u8*>(&value), sizeof value}; }

}  // namespace

const Path& LookAhead::run(const CpuRegisters& start, u64 instructions, MemoryCopy& memory,
                           const FetchVectors& fetch_vectors) {
  blocks_.forget_all_if_large();
  memory_ = &memory;
  fetch_vectors_ = &fetch_vectors;
  work_left_ = instructions;
  first_stack_pointer_ = start.general[kRsp];
  path_.branches.clear();
  path_.stack_moves.clear();
  path_.registers = start;
  path_.instructions = 0;

  Block* unlinked = nullptr;
  Block** link = &unlinked;
  Ending ending = Ending::kNotYet;
  while (ending == Ending::kNotYet) {
    const u64 ip = path_.registers.ip;
    Block* block = *link = blocks_.find(ip, *link, memory);
    if (!block) {
      ending =
          memory.code_at(ip).empty() ? Ending::kInaccessibleMemory : Ending::kUnknowableInstruction;
      break;
    }
    const size_t pieces = memory.pieces();
    ending = run_block(*block);
    u64 stall = (memory.pieces() - pieces) * TimeModel::kNewMemory;
    if (has_choice(block->operations.back().transfer))
      stall += time_model_.branch(ip, path_.registers.ip);
    work_left_ -= std::min(work_left_, stall);
    link = &block->successors[has_branched_];
  }
  path_.ending = ending;
  return path_;
}

Ending LookAhead::run_block(const Block& block) {
  has_branched_ = false;
  for (const Block* next : block.successors) __builtin_prefetch(next);
  for (const Operation& op : block.operations) {
    if (work_left_-- == 0) return Ending::kFull;
    next_ip_ = path_.registers.ip + op.length;
    const u64 stack_pointer = reg(kRsp);
    if (const Ending ending = execute(op); ending != Ending::kNotYet) return ending;
    path_.registers.ip = next_ip_;
    ++path_.instructions;
    if (reg(kRsp) != stack_pointer) {
      path_.stack_moves.push_back({next_ip_, static_cast<u32>(path_.branches.size()),
                                   static_cast<u32>(reg(kRsp) - first_stack_pointer_)});
    }
    if (memory_->take_write_to_code()) break;  // perhaps to the rest of this block
  }
  return Ending::kNotYet;
}

Ending LookAhead::execute(const Operation& op) {
  u64& flags = path_.registers.flags;
  switch (op.kind) {
    case Kind::kUnknowable:
      return Ending::kUnknowableInstruction;
    case Kind::kSystemCall:
      return Ending::kSystemCall;
    case Kind::kSpinWait:  // what follows depends on another thread
      return Ending::kSpinWait;
    case Kind::kNothing:
      break;
    case Kind::kNative:
      return run_native(op);
    case Kind::kMove:
    case Kind::kMoveIf:
    case Kind::kSetIf:
    case Kind::kArithmetic:
      if (!run_integer(op)) return Ending::kInaccessibleMemory;
      break;
    case Kind::kLoadAddress:
      reg(op.reg) = op.size == 8 ? address_of(op) : static_cast<u32>(address_of(op));
      break;
    case Kind::kPush:
      if (const auto value = value_of(op); !value || !push(*value))
        return Ending::kInaccessibleMemory;
      break;
    case Kind::kPop:
    case Kind::kLeave:
    case Kind::kReturn:
      return pop(op);
    case Kind::kSetDirection:
      flags = (flags & ~cpu_flag::kDirection) | (op.immediate ? cpu_flag::kDirection : 0);
      break;
    case Kind::kMoveString:
    case Kind::kStoreString:
      return run_string(op);
    case Kind::kGather:
      return gather(op);
    case Kind::kScatter:
      return scatter(op);
    case Kind::kConditional:
    case Kind::kCountedLoop: {
      const bool taken = op.kind == Kind::kConditional
                             ? holds(op.condition, flags)
                             : counted_loop_jumps(op.condition, reg(kRcx), flags);
      if (taken && op.immediate != 0) branch_to(next_ip_ + op.immediate, op);
      break;
    }
    case Kind::kJump:
    case Kind::kCall:
      return jump_or_call(op);
  }
  return Ending::kNotYet;
}

bool LookAhead::have_vectors() {
  if (fetch_vectors_ && (*fetch_vectors_)(vectors_)) fetch_vectors_ = nullptr;
  return !fetch_vectors_;
}

Ending LookAhead::run_native(const Operation& op) {
  work_left_ -= std::min(work_left_, TimeModel::kUncommonInstruction);
  if (op.extra_state != ExtraState::kNone && !have_vectors()) return Ending::kUnsupportedState;
  // The operand is read even for a store, which under a mask keeps some of its bytes.
  const std::span<u8> operand = runner_.operand().first(op.has_memory ? op.size : 0);
  const u64 address = op.has_memory ? address_of(op) : 0;
  if (op.must_be_aligned && address % op.size) return Ending::kFault;
  if (op.has_memory && !memory_->read(address, operand)) return Ending::kInaccessibleMemory;
  CpuRegisters after = path_.registers;
  if (!runner_.run(op.installed, after, op.extra_state, vectors_)) return Ending::kFault;
  if (op.writes_memory && !memory_->write(address, operand)) return Ending::kInaccessibleMemory;
  path_.registers = after;
  return Ending::kNotYet;
}

bool LookAhead::run_integer(const Operation& op) {
  const u64 address = op.has_memory ? address_of(op) : 0;
  u64 in_memory = 0;
  const bool only_writes = op.writes_memory && op.kind != Kind::kArithmetic;
  if (op.has_memory && !only_writes && !memory_->read_integer(address, op.size, in_memory))
    return false;
  const bool is_to_register = op.reg != kNoRegister;
  const u64 old = is_to_register ? reg(op.reg) : in_memory;
  const u64 source = op.source != kNoRegister          ? reg(op.source)
                     : op.has_memory && is_to_register ? in_memory
                                                       : static_cast<u64>(op.immediate);
  Outcome outcome{0, path_.registers.flags};
  if (op.kind == Kind::kMove)
    outcome.value = op.is_signed ? sign_extended(source, op.size) : zero_extended(source, op.size);
  else if (op.kind == Kind::kArithmetic)
    outcome = calculate(op.arithmetic, old, source, op.size, outcome.flags);
  else if (holds(op.condition, outcome.flags))
    outcome.value = op.kind == Kind::kSetIf ? 1 : source;
  else
    outcome.value = op.kind == Kind::kSetIf ? 0 : old;

  if (op.writes_memory && !memory_->write_integer(address, op.size, outcome.value)) return false;
  if (is_to_register && keeps_result(op.arithmetic)) {
    reg(op.reg) =
        register_with_result(old, outcome.value, op.kind == Kind::kMove ? op.result_size : op.size);
  }
  path_.registers.flags = outcome.flags;
  return true;
}

Ending LookAhead::run_string(const Operation& op) {
  const u64 count = op.repeats ? reg(kRcx) : 1;
  if (count > work_left_ * kStringBytesPerWork / op.size) return Ending::kFull;
  const u64 size = count * op.size;
  work_left_ -= size / kStringBytesPerWork;
  const bool downward = path_.registers.flags & cpu_flag::kDirection;
  const u64 to_lowest = downward ? op.size - size : 0;

  string_.resize(size);
  if (op.kind == Kind::kMoveString) {
    // Such a copy reads what it has written.
    const u64 lead = downward ? reg(kRsi) - reg(kRdi) : reg(kRdi) - reg(kRsi);
    if (count > 1 && lead != 0 && lead < size) return Ending::kUnknowableInstruction;
    if (!memory_->read(reg(kRsi) + to_lowest, string_)) return Ending::kInaccessibleMemory;
  } else {
    for (size_t filled = 0; filled < size;) {
      const size_t part = filled ? std::min(filled, size - filled) : op.size;
      std::memcpy(&string_[filled], filled ? string_.data() : bytes_of(reg(kRax)).data(), part);
      filled += part;
    }
  }
  if (!memory_->write(reg(kRdi) + to_lowest, string_)) return Ending::kInaccessibleMemory;
  reg(kRdi) += downward ? -size : size;
  if (op.kind == Kind::kMoveString) reg(kRsi) += downward ? -size : size;
  if (op.repeats) reg(kRcx) = 0;
  return Ending::kNotYet;
}

bool LookAhead::for_each_element(const Operation& op,
                                 const std::function<bool(u64, size_t)>& visit) const {
  const VectorValue indices = vector_register(vectors_, op.vector_index);
  const VectorValue signs = vector_register(vectors_, op.source);
  for (size_t i = 0; i < static_cast<size_t>(op.immediate); ++i) {
    const bool is_chosen = op.has_mask_register ? mask_register(vectors_, op.source) >> i & 1
                                                : signs[(i + 1) * op.size - 1] >> 7;
    const i64 index = op.has_wide_indices ? load<i64>(&indices[8 * i]) : load<i32>(&indices[4 * i]);
    if (is_chosen && !visit(address_of(op, index), i * op.size)) return false;
  }
  return true;
}

Ending LookAhead::gather(const Operation& op) {
  if (!have_vectors()) return Ending::kUnsupportedState;
  VectorValue value = vector_register(vectors_, op.reg);
  const auto read = [&](u64 address, size_t offset) {
    return memory_->read(address, std::span(value).subspan(offset, op.size));
  };
  if (!for_each_element(op, read)) return Ending::kInaccessibleMemory;
  std::ranges::fill(std::span(value).subspan(static_cast<size_t>(op.immediate) * op.size), 0);
  set_vector_register(vectors_, op.reg, value);
  if (op.has_mask_register)
    clear_mask_register(vectors_, op.source);
  else
    set_vector_register(vectors_, op.source, {});
  return Ending::kNotYet;
}

Ending LookAhead::scatter(const Operation& op) {
  if (!have_vectors()) return Ending::kUnsupportedState;
  const auto can_write = [&](u64 address, size_t) { return memory_->can_write(address, op.size); };
  if (!for_each_element(op, can_write)) return Ending::kInaccessibleMemory;
  const VectorValue value = vector_register(vectors_, op.reg);
  for_each_element(op, [&](u64 address, size_t offset) {
    return memory_->write(address, Bytes(value).subspan(offset, op.size));
  });
  clear_mask_register(vectors_, op.source);
  return Ending::kNotYet;
}

Ending LookAhead::pop(const Operation& op) {
  const u64 top = reg(op.kind == Kind::kLeave ? kRbp : kRsp);
  const auto value = memory_->read_word(top);
  if (!value) return Ending::kInaccessibleMemory;
  if (op.kind == Kind::kReturn && !memory_->is_code(*value)) return Ending::kFault;
  const u64 old_top = std::exchange(reg(kRsp), top + 8);
  if (op.kind == Kind::kReturn) {
    reg(kRsp) += static_cast<u16>(op.immediate);
    branch_to(*value, op);
  } else if (!op.has_memory) {
    reg(op.kind == Kind::kLeave ? size_t{kRbp} : op.reg) = *value;
  } else if (!memory_->write_integer(address_of(op), 8, *value)) {
    reg(kRsp) = old_top;
    return Ending::kInaccessibleMemory;
  }
  return Ending::kNotYet;
}

Ending LookAhead::jump_or_call(const Operation& op) {
  const bool is_direct = op.reg == kNoRegister && !op.has_memory;
  const auto target = is_direct ? next_ip_ + op.immediate : value_of(op);
  if (!target) return Ending::kInaccessibleMemory;
  if (!is_direct && !memory_->is_code(*target)) return Ending::kFault;
  if (op.kind == Kind::kCall && !push(next_ip_)) return Ending::kInaccessibleMemory;
  branch_to(*target, op);
  return Ending::kNotYet;
}

u64 LookAhead::address_of(const Operation& op, i64 vector_index) const {
  const MemoryOperand& memory = op.memory;
  const CpuRegisters& registers = path_.registers;
  u64 address = memory.displacement + (memory.is_ip_relative ? next_ip_ : 0);
  if (memory.base != kNoRegister) address += registers.general[memory.base];
  if (memory.index != kNoRegister) address += registers.general[memory.index] * memory.scale;
  address += static_cast<u64>(vector_index) * memory.scale;
  if (memory.is_32_bit) address = static_cast<u32>(address);
  if (memory.segment == MemoryOperand::Segment::kFs) address += registers.fs_base;
  if (memory.segment == MemoryOperand::Segment::kGs) address += registers.gs_base;
  return address;
}

std::optional<u64> LookAhead::value_of(const Operation& op) {
  if (op.reg != kNoRegister) return reg(op.reg);
  if (op.has_memory) return memory_->read_word(address_of(op));
  return static_cast<u64>(op.immediate);
}

bool LookAhead::push(u64 value) {
  if (!memory_->write_integer(reg(kRsp) - 8, 8, value)) return false;
  reg(kRsp) -= 8;
  return true;
}

void LookAhead::branch_to(u64 target, const Operation& op) {
  path_.branches.push_back({path_.registers.ip, target, op.transfer, op.length});
  next_ip_ = target;
  has_branched_ = true;
}

}  // namespace bt::record
