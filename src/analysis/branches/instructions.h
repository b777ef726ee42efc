#pragma once

#include "binary/isa/instruction.h"
#include "binary/symbols/object.h"

namespace bt::analysis {

// Whether the object's code is at hand, and for a machine that can be decoded. It may be null.
bool can_decode(const symbols::Object* object);

// Only where can_decode() holds.
std::optional<isa::Instruction> instruction_at(const symbols::Object& object, u64 address);

}  // namespace bt::analysis
