#include "record/x86/exact_trace/fragment_writer.h"

#include <algorithm>
#include <array>
#include <bit>

namespace bt::record::exact_trace {
namespace {

using isa::Transfer;
using Phase = Point::Phase;

constexpr u32 kCursor = offsetof(ThreadState, cursor);
constexpr u32 kTarget = offsetof(ThreadState, target);
constexpr u32 kEscape = offsetof(ThreadState, escape);
constexpr u16 kRcxSpilled = 1 << kRcx;
constexpr u16 kBothSpilled = 1 << kRax | 1 << kRcx;
constexpr u8 kJumpIfRcxZero = 0xe3;

constexpr std::initializer_list<u8> kAddRaxToRcx = {0x48, 0x8d, 0x0c, 0x01};

class FragmentWriter {
 public:
  FragmentWriter(const SourceBlock& block, const FragmentStyle& style, const Stubs& stubs,
                 const Exit& blank_exit, std::vector<Exit>& exits, Assembler& out)
      : block_(block),
        style_(style),
        stubs_(stubs),
        blank_exit_(blank_exit),
        exits_(exits),
        out_(out) {}

  void write(Fragment& fragment) {
    write_entries(fragment);
    if (style_.is_function_entry) write_function_entry();
    size_t checked_until = 0;
    for (const SourceInstruction& in : block_.instructions) {
      if (style_.check_code && in.offset >= checked_until) checked_until = write_check(in);
      ++instructions_;
      write_instruction(in);
    }
    const Transfer last = block_.instructions.back().transfer;
    if (last == Transfer::kNone || last == Transfer::kConditional || last > Transfer::kSyscall)
      write_fall_through(last);
    write_side_exits();
  }

 private:
  // The jumps to one exit, whose code comes after the straight path.
  struct SideExit {
    u32 exit;
    u32 displacement;
  };

  void mark_before(size_t offset) { out_.mark(Phase::kBefore, offset, not_taken_); }
  Bytes code_of(const SourceInstruction& in) const {
    return block_.code.subspan(in.offset, in.length);
  }

  u32 add_exit(StepKind kind, u64 to, Exit::Purpose purpose = Exit::Purpose::kBranch) {
    Exit& exit = exits_.emplace_back(blank_exit_);
    exit.step.kind = kind;
    exit.step.to = to;
    exit.step.not_taken = not_taken_;
    exit.step.instructions = instructions_;
    exit.purpose = purpose;
    return exits_.size() - 1;
  }
  u32 add_exit(StepKind kind, const SourceInstruction& in, i32 stack_change = 0) {
    const u32 index = add_exit(kind, in.target);
    exits_[index].step.from = block_.address + in.offset;
    exits_[index].step.length = in.length;
    exits_[index].stack_change = stack_change;
    return index;
  }

  void write_entries(Fragment& fragment) {
    // Starting here, `entry` is a multiple of 8, and the jump lies inside 16 aligned bytes.
    out_.align(1);
    fragment.compare = out_.offset();
    out_.assume_spilled(kBothSpilled);
    out_.mark(Phase::kTaken);
    out_.load_state(kRax, kTarget);
    out_.load_constant(kRcx, -block_.address);
    out_.bytes(kAddRaxToRcx);
    out_.bytes({kJumpIfRcxZero, kJumpSize});
    out_.jump(Stubs::kLookupFailed);
    out_.restore(kRax);
    fragment.entry = out_.offset();
    out_.restore(kRcx);
    fragment.body = out_.offset();
    mark_before(0);
  }

  // Ends a store to gs:[rcx * scale + ...], the cursor's element of the array that ends at `end`.
  void write_log_operand(u8 reg, u8 scale_bits, size_t end) {
    out_.bytes({static_cast<u8>(reg << 3 | 4), static_cast<u8>(scale_bits << 6 | kRcx << 3 | 5)});
    out_.value<u32>(end - sizeof(Log));
  }

  // Takes rcx spilled, and leaves the new cursor in it. The last store commits the record.
  void write_record(u32 exit, std::initializer_list<Register> registers) {
    out_.load_state(kRcx, kCursor);
    out_.bytes({0x65, 0xc7});
    write_log_operand(0, 2, sizeof(Log));
    out_.value<u32>(exit);
    for (const Register reg : registers) {
      out_.bytes({0x65, 0x48, 0x89});
      write_log_operand(reg, 3, reg == kRsp ? offsetof(Log, targets) : offsetof(Log, exits));
    }
    out_.bytes({0x48, 0x8d, 0x49, 1});  // lea rcx, [rcx+1]
    out_.store_state(kCursor, kRcx);
    out_.mark(Phase::kTaken);
  }

  // Goes on if rcx is not zero.
  void write_trap_if_full(u32 trap) {
    out_.bytes({kJumpIfRcxZero, 2, 0xeb, kJumpSize});
    out_.jump(trap);
  }

  void write_function_entry() {
    const u32 exit =
        add_exit(StepKind::kFallThrough, block_.address, Exit::Purpose::kEnterFunction);
    out_.spill(kRcx);
    write_record(exit, {kRsp});
    write_trap_if_full(stubs_.trap);
    out_.restore(kRcx);
  }

  // Compares the code with what was translated, up to the first instruction that could change it.
  size_t write_check(const SourceInstruction& first) {
    const SourceInstruction* last = &first;
    while (last != &block_.instructions.back() && !last->writes_memory &&
           last->transfer == Transfer::kNone)
      ++last;
    const size_t end = last->offset + last->length;
    const u32 exit = add_exit(StepKind::kFallThrough, block_.address + first.offset,
                              Exit::Purpose::kCodeChanged);
    mark_before(first.offset);
    out_.spill(kRax);
    out_.spill(kRcx);
    for (size_t at = first.offset, width = 0; at < end; at += width) {
      width = std::min(std::bit_floor(end - at),
                       size_t{1} << std::countr_zero((block_.address + at) | 8));
      u64 expected = 0;
      std::memcpy(&expected, &block_.code[at], width);
      if (width < 4) out_.bytes({0xb8, 0, 0, 0, 0});  // mov eax, 0
      if (width == 2 || width == 8) out_.bytes({static_cast<u8>(width == 2 ? 0x66 : 0x48)});
      out_.bytes({static_cast<u8>(width == 1 ? 0xa0 : 0xa1)});  // mov rax, [address]
      out_.value<u64>(block_.address + at);
      out_.load_constant(kRcx, -expected);
      out_.bytes(kAddRaxToRcx);
      out_.bytes({kJumpIfRcxZero, kJumpSize});
      side_exits_.push_back({exit, out_.jump()});
    }
    out_.restore(kRax);
    out_.restore(kRcx);
    return end;
  }

  void write_instruction(const SourceInstruction& in) {
    if (in.transfer == Transfer::kSyscall) return write_system_call(in);
    const bool branches = in.transfer != Transfer::kNone && in.transfer < Transfer::kSyscall;
    if (!branches && !in.rip_relative) {
      out_.mark(Phase::kCopied, in.offset, not_taken_);
      out_.copy(code_of(in));
      return;
    }
    mark_before(in.offset);
    switch (in.transfer) {
      case Transfer::kConditional:
        return write_conditional(in);
      case Transfer::kJump:
        out_.spill(kRcx);
        return write_direct_exit(add_exit(StepKind::kJump, in));
      case Transfer::kCall:
        out_.spill(kRcx);
        write_push_return_address(in);
        return write_direct_exit(add_exit(StepKind::kCall, in));
      case Transfer::kIndirectJump:
        write_load_target(in);
        return write_indirect_exit(add_exit(StepKind::kIndirectJump, in));
      case Transfer::kIndirectCall:
        write_load_target(in);
        write_push_return_address(in);
        return write_indirect_exit(add_exit(StepKind::kIndirectCall, in, -8));
      case Transfer::kReturn:
        out_.spill(kRax);
        out_.spill(kRcx);
        out_.bytes({0x48, 0x8b, 0x04, 0x24, 0x48, 0x8d, 0xa4, 0x24});  // mov rax, [rsp]; lea rsp
        out_.value<u32>(8 + in.popped);
        return write_indirect_exit(add_exit(StepKind::kReturn, in, 8 + in.popped));
      default:
        return write_rip_relative(in);
    }
  }

  // The kernel is entered from the program's own instruction, with its own registers. So a thread
  // that waits there, and the child of a fork, need nothing of the region.
  void write_system_call(const SourceInstruction& in) {
    mark_before(in.offset);
    if (style_.is_timed) out_.store_time(offsetof(ThreadState, stopped_at));
    const u8 padding = -(out_.offset() + 6) % 8;
    out_.bytes({0xff, 0x25, padding, 0, 0, 0});  // jmp [rip + padding]
    for (u8 i = 0; i < padding; ++i) out_.bytes({0xcc});
    out_.value<u64>(block_.address + in.offset);
  }

  // The region is far from the program's code, so the address goes through a register.
  void write_rip_relative(const SourceInstruction& in) {
    std::array<u8, isa::kLongestInstruction> code{};
    std::ranges::copy(code_of(in), code.begin());
    u8& modrm = code[in.modrm_offset];
    if (in.loads_address)
      return out_.load_constant((in.rex & 4) << 1 | (modrm >> 3 & 7), in.operand_address);
    modrm = 0x80 | (modrm & 0x38) | (in.scratch & 7);
    std::fill_n(&modrm + 1, 4, 0);
    out_.spill(in.scratch);
    out_.load_constant(in.scratch, in.operand_address);
    out_.copy({code.data(), in.length});
    mark_before(in.offset + in.length);
    out_.restore(in.scratch);
  }

  void write_conditional(const SourceInstruction& in) {
    const u32 exit = add_exit(StepKind::kConditional, in);
    ++not_taken_;
    if (in.opcode < 0xe0) return side_exits_.push_back({exit, out_.jump_if(in.opcode & 15)});
    // loop and jrcxz have only a short form.
    if (in.short_addresses) out_.bytes({0x67});
    out_.bytes({in.opcode, 2});
    mark_before(in.offset + in.length);
    out_.bytes({0xeb, kJumpSize});
    out_.mark(Phase::kTaking, exit);
    side_exits_.push_back({exit, out_.jump()});
  }

  // The program's own return address, so that unwinders and longjmp see nothing new.
  void write_push_return_address(const SourceInstruction& in) {
    out_.load_constant(kRcx, block_.address + in.offset + in.length);
    out_.bytes({0x51});
  }

  // Turns the branch into a load of its operand into rax.
  void write_load_target(const SourceInstruction& in) {
    out_.spill(kRax);
    out_.spill(kRcx);
    if (in.rip_relative) out_.load_constant(kRax, in.operand_address);
    if (in.uses_fs) out_.bytes({0x64});
    if (in.short_addresses) out_.bytes({0x67});
    if (in.rip_relative) return out_.bytes({0x48, 0x8b, 0x00});
    const Bytes operand = code_of(in).subspan(in.modrm_offset);
    out_.bytes({static_cast<u8>(0x48 | (in.rex & 3)), 0x8b, static_cast<u8>(operand[0] & 0xc7)});
    out_.copy(operand.subspan(1));
  }

  void write_direct_exit(u32 exit) {
    out_.mark(Phase::kTaking, exit);
    const bool calls = exits_[exit].step.kind == StepKind::kCall;
    calls&& style_.log_stack_pointer ? write_record(exit, {kRsp}) : write_record(exit, {});
    out_.bytes({kJumpIfRcxZero, 0});
    const u32 after_test = out_.offset();
    exits_[exit].link = out_.changeable_jump(stubs_.trap);
    out_.aim_short(after_test - 1, out_.offset());
    out_.jump(stubs_.trap);
  }

  void write_indirect_exit(u32 exit) {
    out_.mark(Phase::kTaking, exit);
    style_.log_stack_pointer ? write_record(exit, {kRax, kRsp}) : write_record(exit, {kRax});
    out_.bytes({kJumpIfRcxZero, 0});
    const u32 after_test = out_.offset();
    out_.store_state(kTarget, kRax);
    out_.bytes({0x0f, 0xb7, 0xc8, 0x48, 0x8d, 0x05});  // movzx ecx, ax; lea rax, [the region]
    out_.value<u32>(-(out_.offset() + 4));
    out_.bytes({0x8b, 0x8c, 0x88});  // mov ecx, [rax+rcx*4+table]
    out_.value<u32>(kTableOffset);
    out_.bytes(kAddRaxToRcx);
    out_.bytes({0xff, 0xe1});  // jmp rcx
    out_.aim_short(after_test - 1, out_.offset());
    out_.jump(Stubs::kLookupFailed);
  }

  void write_fall_through(Transfer last) {
    const size_t end = block_.code.size();
    out_.mark(last == Transfer::kInterrupt ? Phase::kAfterBreak : Phase::kBefore, end, not_taken_);
    out_.spill(kRcx);
    write_direct_exit(add_exit(StepKind::kFallThrough, block_.address + end));
  }

  void write_side_exits() {
    u32 written = ~u32{0};
    u32 start = 0;
    for (const auto& [exit, displacement] : side_exits_) {
      if (exit != written) {
        written = exit;
        start = out_.offset();
        const bool after_check = exits_[exit].purpose == Exit::Purpose::kCodeChanged;
        out_.assume_spilled(after_check ? kBothSpilled : 0);
        out_.mark(Phase::kTaking, exit);
        after_check ? out_.restore(kRax) : out_.spill(kRcx);
        write_direct_exit(exit);
      }
      out_.aim(displacement, start);
    }
  }

  const SourceBlock& block_;
  const FragmentStyle& style_;
  const Stubs& stubs_;
  const Exit blank_exit_;
  std::vector<Exit>& exits_;
  Assembler& out_;
  std::vector<SideExit> side_exits_;
  u8 not_taken_ = 0;
  u8 instructions_ = 0;
};

// Finds where the log's last record leads. If the recorder has taken that, it has left the answer.
// Takes rax, rcx and r11 spilled.
void write_escape_target(Assembler& out) {
  out.load_state(kRax, kCursor);
  out.bytes({0x48, 0x8d, 0x88});  // lea rcx, [rax + records]
  out.value<u32>(Log::kRecords);
  out.bytes({kJumpIfRcxZero, 0});
  const u32 after_test = out.offset();
  out.bytes({0x65, 0x4c, 0x8b, 0x1c, 0xc5});  // mov r11, gs:[the last target]
  out.value<i32>(-static_cast<i32>(sizeof(Log::exits)) - 8);
  out.bytes({0x65, 0x8b, 0x04, 0x85});  // mov eax, gs:[the last exit]
  out.value<i32>(-4);
  out.bytes({0x48, 0x8d, 0x0d});  // lea rcx, [the targets of exits]
  out.value<u32>(kExitTargetsOffset - (out.offset() + 4));
  out.bytes({0x48, 0x8b, 0x0c, 0xc1});               // mov rcx, [rcx + rax*8]
  out.bytes({kJumpIfRcxZero, 3, 0x49, 0x89, 0xcb});  // unless it is 0: mov r11, rcx
  out.store_state(kEscape, kR11);
  out.aim_short(after_test - 1, out.offset());
}

}  // namespace

Stubs Stubs::write(Assembler& out, bool is_timed) {
  Stubs stubs;
  out.assume_spilled(kBothSpilled);
  out.mark(Phase::kTaken);
  const u32 rax_spilled = out.offset();
  out.spill(kR11);
  if (is_timed) out.store_time(offsetof(ThreadState, stopped_at));
  write_escape_target(out);
  out.bytes({0xb8, kTrapCall, 0, 0, 0, 0x0f, 0x05});  // mov eax, number; syscall
  stubs.after_trap = out.offset();
  for (const Register reg : {kR11, kRcx, kRax}) out.restore(reg);
  out.jump_through_state(kEscape);
  stubs.trap = out.offset();
  out.assume_spilled(kRcxSpilled);
  out.mark(Phase::kTaken);
  out.spill(kRax);
  out.jump(rax_spilled);
  stubs.timed_resume = out.offset();
  out.assume_spilled(0);
  out.mark(Phase::kTaken);
  out.store_time(offsetof(ThreadState, resumed_at));
  out.jump_through_state(kTarget);
  return stubs;
}

void write_fragment(const SourceBlock& block, const FragmentStyle& style, const Stubs& stubs,
                    u32 index, Fragment& fragment, std::vector<Exit>& exits, Assembler& out) {
  const Exit blank_exit{.step = {.fragment = index}, .code_time = fragment.code_time};
  FragmentWriter(block, style, stubs, blank_exit, exits, out).write(fragment);
}

}  // namespace bt::record::exact_trace
