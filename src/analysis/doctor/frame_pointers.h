#pragma once

#include <map>
#include <vector>

#include "binary/symbols/go_table.h"
#include "profile/profile.h"
#include "replay/unwind/object_rules.h"

namespace bt::doctor {

// What a walk along frame pointers makes of a location, going by its call frame information.
class FramePointerUse {
 public:
  enum class Use : u8 {
    kUnasked,
    kKept,     // or nothing is known
    kNoFrame,  // the register still belongs to the caller, which the walk will miss
    kLost,     // the register holds anything
  };

  explicit FramePointerUse(const profile::Profile& profile)
      : profile_(profile), uses_(profile.locations.size()) {}

  Use at(u32 location) {
    if (uses_[location] == Use::kUnasked) uses_[location] = find(profile_.locations[location]);
    return uses_[location];
  }

 private:
  Use find(const profile::Location& location);

  const profile::Profile& profile_;
  std::vector<Use> uses_;
  std::map<const symbols::Object*, unwind::ObjectRules> rules_;
  std::map<const symbols::Object*, symbols::GoCode> go_code_;
};

}  // namespace bt::doctor
