#pragma once

#include <optional>

#include "record/lookahead/operation.h"

namespace bt::record {

// Prepares the instruction at the start of `code` if it is one of the moves, sums, shifts and
// branches that make up nearly all compiled code. A large program meets dozens of new instructions
// in each sample, and with Zydis for all of them, decoding was a quarter of the time that it stood
// still.
std::optional<Operation> prepare_common_instruction(Bytes code, NativeRunner& runner);
// Only those of them that the look-ahead carries out itself.
std::optional<Operation> prepare_interpreted_instruction(Bytes code);

}  // namespace bt::record
