#pragma once

#include <optional>

#include "replay/process/address_space.h"

// To get huge pages, a program maps memory over its own code and copies the code there. No record
// tells of unmapping, so that has to be told from a JIT compiler that got an unloaded library's
// addresses.
namespace bt::process {

struct MappingMoment {
  AddressSpace space;      // before the new mapping
  u32 serial_at_exec = 0;  // mappings up to this one are an earlier program's
  bool is_listed = false;  // it was read from /proc, where all that is listed exists at once
};

// The mapping of a file that stands for a copy of its code. The copy is `added`, or the mapping
// that `added` follows.
std::optional<Mapping> find_moved_code(const Mapping& added, const MappingMoment& moment);

}  // namespace bt::process
