#pragma once

#include <absl/container/flat_hash_map.h>

#include "profile/profile.h"

namespace bt::profile {

// The cycles of straight code, from those of its instructions.
//
// A timer's sample names the instruction after the one that was being waited for. So a block gets
// the time of its instructions but the first, and of the one that it branches to. An instruction
// that lies in several blocks is taken to cost the same in each.
class BlockTimes {
 public:
  // Executions of the code from `start` to the branch at `end`, which led to `next`.
  struct Block {
    u32 start = 0;  // locations
    u32 end = 0;
    u32 next = 0;
    u64 count = 0;
  };

  BlockTimes(std::span<const Location> locations, std::span<const TimedInstruction> efforts);

  Effort effort_of(std::span<const Block> blocks) const;

 private:
  struct Instruction {
    u64 offset = 0;
    Effort effort;
  };

  std::span<const Instruction> between(u32 first_location, u32 last_location) const;

  std::span<const Location> locations_;
  absl::flat_hash_map<const symbols::Object*, std::vector<Instruction>> code_;  // in order
};

}  // namespace bt::profile
