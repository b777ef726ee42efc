#pragma once

#include <functional>
#include <map>
#include <vector>

#include "analysis/branches/straight_runs.h"

namespace bt::symbols {
struct Symbol;
}

namespace bt::analysis {

// The basic blocks of one function, and its natural loops. Calls do not end a block.
class FlowGraph {
 public:
  static constexpr u32 kOutside = UINT32_MAX;

  struct Block {
    u64 start = 0;
    u64 last = 0;  // the address of its last instruction
    isa::Transfer ending = isa::Transfer::kNone;
    std::vector<u32> successors;
    std::vector<u32> predecessors;
  };
  // The blocks that reach a back edge to `header` without passing it, and the header itself.
  struct Loop {
    u32 header = 0;
    std::vector<u32> latches;
    std::vector<u32> body;  // sorted
  };
  // What the code alone does not tell.
  struct Evidence {
    std::function<std::vector<u64>(u64 address)> targets_of_indirect_jump;
    std::function<bool(u64 address)> ran;
  };

  // The function starts its first part. Blocks are numbered in the order of the parts.
  FlowGraph(const symbols::Object& object, std::span<const symbols::Symbol* const> parts,
            const Evidence& evidence);

  const std::vector<Block>& blocks() const { return blocks_; }
  // kOutside unless a block starts there.
  u32 block_starting_at(u64 address) const;
  // Inner loops come before those around them.
  std::vector<Loop> loops() const;

 private:
  void link(u32 from, u32 to);
  void order_from(u32 root, std::vector<bool>& seen);
  void connect_strays(const Evidence& evidence);
  void find_dominators();
  bool dominates(u32 upper, u32 lower) const;

  std::vector<Block> blocks_;
  std::map<u64, u32> by_start_;
  std::vector<u32> postorder_;   // of the blocks that can be reached
  std::vector<u32> rank_;        // a block's place in it
  std::vector<u32> dominators_;  // immediate; kOutside if the block cannot be reached
};

}  // namespace bt::analysis
