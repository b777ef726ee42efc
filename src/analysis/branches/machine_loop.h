#pragma once

#include <map>
#include <string>
#include <vector>

#include "binary/symbols/object.h"

namespace bt::analysis {

// A loop of the machine code. Addresses are its object's own.
struct MachineLoop {
  const symbols::Object* object = nullptr;
  u64 header = 0;
  u64 header_end = 0;  // of its first block
  u64 closing_branch = 0;
  std::vector<std::pair<u64, u64>> body;  // sorted ranges
  bool is_tested_at_bottom = false;

  bool contains(u64 address) const;
};

// How a machine loop stands to its source. No compiler records that, so it is read off the code.
struct LoopForm {
  std::string path;  // empty if unknown
  u32 line = 0;
  u32 copies = 1;           // of the source's body in one trip
  u32 vector_bytes = 0;     // that one of its operations takes, if it is vectorized
  bool is_rotated = false;  // the source tests before each trip, and the code after

  auto operator<=>(const LoopForm&) const = default;
};

LoopForm form_of(const MachineLoop& loop);

// For each number of trips, how often a loop was entered and left after so many.
struct TripDistribution {
  std::map<u64, u64> times;

  u64 entries() const;
  // The least number that so many percent of the entries do not exceed. There must be one.
  u64 percentile(u64 percent) const;
};

}  // namespace bt::analysis
