#pragma once

#include "binary/isa/instruction.h"
#include "binary/symbols/object.h"
#include "profile/profile.h"

namespace bt::analysis {

// Judges whether code can have run from one branch's target to the next branch's source without
// another taken branch. It cannot when an interrupt or a branch filter hid some.
// Not for several threads at once.
class StraightRuns {
 public:
  explicit StraightRuns(const profile::Profile& profile) : profile_(profile) {}

  bool connects(u32 start_location, u32 end_location);

 private:
  bool check(u32 start_location, u32 end_location) const;

  const profile::Profile& profile_;
  absl::flat_hash_map<std::pair<u32, u32>, bool> known_;
};

// The same, by addresses.
bool runs_straight(const symbols::Object& object, u64 start, u64 end);

// Whether the object's code is at hand, and for a machine that can be decoded. It may be null.
bool can_decode(const symbols::Object* object);

// Only where can_decode() holds.
std::optional<isa::Instruction> instruction_at(const symbols::Object& object, u64 address);

}  // namespace bt::analysis
