#pragma once

#include "record/x86/lookahead/registers.h"

// Single registers within an XSAVE area. Parts that this CPU lacks read as zero.
namespace bt::record {

using VectorValue = std::array<u8, 64>;

VectorValue vector_register(const VectorState& state, size_t number);
void set_vector_register(VectorState& state, size_t number, const VectorValue& value);
u64 mask_register(const VectorState& state, size_t number);
void clear_mask_register(VectorState& state, size_t number);

bool cpu_has_avx2();
bool cpu_has_avx512();

}  // namespace bt::record
