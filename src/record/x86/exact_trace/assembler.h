#pragma once

#include <cstring>
#include <vector>

#include "record/x86/exact_trace/fragment.h"
#include "record/x86/exact_trace/layout.h"

namespace bt::record::exact_trace {

inline constexpr u8 kJumpSize = 5;

// Appends instructions to the region. It keeps a Point for every place at which the program's
// state is found in another way, so that a thread can be stopped at any instruction.
class Assembler {
 public:
  Assembler(u8* region, std::vector<Point>& points) : region_(region), points_(points) {}

  u32 offset() const { return offset_; }

  void bytes(std::initializer_list<u8> list) { copy({list.begin(), list.size()}); }
  void copy(Bytes code) {
    std::memcpy(region_ + offset_, code.data(), code.size());
    offset_ += code.size();
  }
  template <class T>
  void value(std::type_identity_t<T> number) {
    copy({reinterpret_cast<const u8*>(&number), sizeof number});
  }
  // Pads with instructions that do nothing, until the offset is `remainder` modulo 16.
  void align(u32 remainder);

  void mark(Point::Phase phase, u32 value = 0, u8 not_taken = 0);
  void assume_spilled(u16 registers) { state_.spilled = registers; }
  void spill(u8 reg);
  void restore(u8 reg);

  void load_constant(u8 reg, u64 constant);
  // `field` is an offset in ThreadState.
  void load_state(u8 reg, u32 field) { access_state(0x8b, reg, field); }
  void store_state(u32 field, u8 reg) { access_state(0x89, reg, field); }

  void jump_through_state(u32 field);
  // Leaves the time stamp counter there, and all registers as they were.
  void store_time(u32 field);

  // These return the offset of the displacement, for aim().
  u32 jump(u32 target = 0);
  u32 jump_if(u8 condition);
  // A jump that aim() may change while threads run through it.
  u32 changeable_jump(u32 target);
  void aim(u32 displacement, u32 target);
  void aim_short(u32 displacement, u32 target) {
    region_[displacement] = target - displacement - 1;
  }
  // Replaces the instruction at an offset that is a multiple of 8, while threads may run there.
  void overwrite_with_jump(u32 at, u32 target);

 private:
  void access_state(u8 opcode, u8 reg, u32 field);
  void add_point();

  u8* region_;
  std::vector<Point>& points_;
  u32 offset_ = 0;
  Point state_;
};

}  // namespace bt::record::exact_trace
