#pragma once

#include <array>

#include "base/types.h"

namespace bt::record {

// General registers, by their number in x86-64 instructions.
enum GeneralRegister : u8 { kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi, kR8, kR9, kR10 };

namespace cpu_flag {
inline constexpr u64 kCarry = 1 << 0;
inline constexpr u64 kParity = 1 << 2;
inline constexpr u64 kAdjust = 1 << 4;
inline constexpr u64 kZero = 1 << 6;
inline constexpr u64 kSign = 1 << 7;
inline constexpr u64 kTrap = 1 << 8;
inline constexpr u64 kDirection = 1 << 10;
inline constexpr u64 kOverflow = 1 << 11;
inline constexpr u64 kAlignmentCheck = 1 << 18;
inline constexpr u64 kArithmetic = kCarry | kParity | kAdjust | kZero | kSign | kOverflow;
}  // namespace cpu_flag

struct CpuRegisters {
  std::array<u64, 16> general{};
  u64 flags = 0;
  u64 ip = 0;
  u64 fs_base = 0;
  u64 gs_base = 0;
};

// An XSAVE area in the standard layout, with room for everything up to AVX-512.
struct alignas(64) VectorState {
  std::array<u8, 4096> bytes;
};

// Single registers within an XSAVE area. Parts that this CPU lacks read as zero.
using VectorValue = std::array<u8, 64>;

VectorValue vector_register(const VectorState& state, size_t number);
void set_vector_register(VectorState& state, size_t number, const VectorValue& value);
u64 mask_register(const VectorState& state, size_t number);
void clear_mask_register(VectorState& state, size_t number);

bool cpu_has_avx2();
bool cpu_has_avx512();

}  // namespace bt::record
