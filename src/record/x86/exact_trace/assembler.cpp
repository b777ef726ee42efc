#include "record/x86/exact_trace/assembler.h"

#include <algorithm>

namespace bt::record::exact_trace {
namespace {

constexpr u8 kJump = 0xe9;

u32 spill_field(u8 reg) { return offsetof(ThreadState, spilled) + 8 * reg; }

}  // namespace

void Assembler::align(u32 remainder) {
  for (u32 left = (remainder - offset_) % 16; left;) {
    const u32 size = std::min(left, 4U);
    for (u32 prefix = 1; prefix < size; ++prefix) bytes({0x66});
    bytes({0x90});
    left -= size;
  }
}

void Assembler::add_point() {
  state_.offset = offset_;
  if (!points_.empty() && points_.back().offset == offset_) points_.pop_back();
  points_.push_back(state_);
}

void Assembler::mark(Point::Phase phase, u32 value, u8 not_taken) {
  const bool continues_copy = phase == Point::Phase::kCopied && state_.phase == phase &&
                              value - state_.value == offset_ - state_.offset &&
                              not_taken == state_.not_taken;
  if (continues_copy) return;
  state_.phase = phase;
  state_.value = value;
  state_.not_taken = not_taken;
  add_point();
}

void Assembler::spill(u8 reg) {
  store_state(spill_field(reg), reg);
  state_.spilled |= 1 << reg;
  add_point();
}

void Assembler::restore(u8 reg) {
  load_state(reg, spill_field(reg));
  state_.spilled &= ~(1 << reg);
  add_point();
}

void Assembler::load_constant(u8 reg, u64 constant) {
  bytes({static_cast<u8>(0x48 | reg >> 3), static_cast<u8>(0xb8 | (reg & 7))});
  value<u64>(constant);
}

void Assembler::access_state(u8 opcode, u8 reg, u32 field) {
  bytes({0x65, static_cast<u8>(0x48 | reg >> 3 << 2), opcode, static_cast<u8>((reg & 7) << 3 | 4),
         0x25});
  value<u32>(field);
}

void Assembler::jump_through_state(u32 field) {
  bytes({0x65, 0xff, 0x24, 0x25});
  value<u32>(field);
}

void Assembler::store_time(u32 field) {
  const bool keeps_rax = !(state_.spilled & 1 << kRax);
  if (keeps_rax) spill(kRax);
  spill(kRdx);
  bytes({0x0f, 0x31, 0x65, 0x89, 0x04, 0x25});  // rdtsc; mov gs:[field], eax
  value<u32>(field);
  bytes({0x65, 0x89, 0x14, 0x25});  // mov gs:[field + 4], edx
  value<u32>(field + 4);
  restore(kRdx);
  if (keeps_rax) restore(kRax);
}

u32 Assembler::jump(u32 target) {
  bytes({kJump});
  value<u32>(target - (offset_ + 4));
  return offset_ - 4;
}

u32 Assembler::jump_if(u8 condition) {
  bytes({0x0f, static_cast<u8>(0x80 | condition)});
  value<u32>(0);
  return offset_ - 4;
}

u32 Assembler::changeable_jump(u32 target) {
  if (offset_ % 16 + kJumpSize > 16) align(0);
  return jump(target);
}

// One store inside 16 aligned bytes, so that another core fetches all of it or none.
void Assembler::aim(u32 displacement, u32 target) {
  const u32 distance = target - (displacement + 4);
  asm volatile("" ::: "memory");
  std::memcpy(region_ + displacement, &distance, sizeof distance);
}

void Assembler::overwrite_with_jump(u32 at, u32 target) {
  const u64 code = kJump | u64{target - (at + kJumpSize)} << 8;
  __atomic_store_n(reinterpret_cast<u64*>(region_ + at), code, __ATOMIC_RELEASE);
}

}  // namespace bt::record::exact_trace
