#pragma once

#include "binary/isa/operands.h"
#include "record/x86/lookahead/native_runner.h"

// Which of a traced program's instructions the recorder may run itself. The program is untrusted,
// so everything is refused that is not known to be a pure function of its operands.
namespace bt::record {

// Empty if the instruction must not be run.
std::optional<ExtraState> state_for_native_run(const isa::DetailedInstruction& in);

// Whether the instruction faults unless its memory operand is aligned to its size.
bool needs_alignment(const isa::DetailedInstruction& in, size_t size);

}  // namespace bt::record
