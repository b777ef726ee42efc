#include "analysis/branches/flow_graph.h"

#include <algorithm>
#include <set>

#include "binary/symbols/object.h"

namespace bt::analysis {
namespace {

bool falls_through(isa::Transfer transfer) {
  using enum isa::Transfer;
  return transfer != kJump && transfer != kIndirectJump && transfer != kReturn &&
         transfer != kFar && transfer != kTrap;
}

}  // namespace

FlowGraph::FlowGraph(const symbols::Object& object, std::span<const symbols::Symbol* const> parts,
                     const Evidence& evidence) {
  using enum isa::Transfer;
  std::vector<std::pair<u64, isa::Instruction>> code;
  std::vector<std::pair<u64, u64>> jumps;
  std::set<u64> leaders;
  for (const symbols::Symbol* part : parts) {
    leaders.insert(part->start);
    for (u64 address = part->start; address < part->end;) {
      const auto instruction = instruction_at(object, address);
      if (!instruction) break;
      if (instruction->transfer == kConditional || instruction->transfer == kJump)
        jumps.emplace_back(address, instruction->target);
      if (instruction->transfer == kIndirectJump)
        for (const u64 target : evidence.targets_of_indirect_jump(address))
          jumps.emplace_back(address, target);
      code.emplace_back(address, *instruction);
      address += instruction->length;
      if (instruction->transfer == kConditional || !falls_through(instruction->transfer))
        leaders.insert(address);
    }
  }
  for (const auto& [from, to] : jumps) leaders.insert(to);

  for (const auto& [address, instruction] : code) {
    if (leaders.contains(address)) {
      by_start_.emplace(address, blocks_.size());
      blocks_.push_back({address});
    }
    blocks_.back().last = address;
    blocks_.back().ending = instruction.transfer;
  }
  if (blocks_.empty()) return;
  for (u32 block = 0; block + 1 < blocks_.size(); ++block) {
    const u64 next = blocks_[block + 1].start;
    if (falls_through(blocks_[block].ending) &&
        !std::ranges::count(parts, next, &symbols::Symbol::start))
      link(block, block + 1);
  }
  for (const auto& [from, to] : jumps)
    link(std::prev(by_start_.upper_bound(from))->second, block_starting_at(to));
  connect_strays(evidence);
  find_dominators();
}

u32 FlowGraph::block_starting_at(u64 address) const {
  const auto found = by_start_.find(address);
  return found == by_start_.end() ? kOutside : found->second;
}

void FlowGraph::link(u32 from, u32 to) {
  if (to == kOutside) return;
  blocks_[from].successors.push_back(to);
  blocks_[to].predecessors.push_back(from);
}

void FlowGraph::order_from(u32 root, std::vector<bool>& seen) {
  std::vector<std::pair<u32, size_t>> path = {{root, 0}};
  seen[root] = true;
  while (!path.empty()) {
    auto& [block, next] = path.back();
    if (next == blocks_[block].successors.size()) {
      postorder_.push_back(block);
      path.pop_back();
    } else if (const u32 successor = blocks_[block].successors[next++]; !seen[successor]) {
      seen[successor] = true;
      path.emplace_back(successor, 0);
    }
  }
}

// Code that ran but that no known edge leads to is a case of a switch whose dispatch was never
// sampled, or else is entered from outside.
void FlowGraph::connect_strays(const Evidence& evidence) {
  std::vector<bool> seen(blocks_.size());
  order_from(0, seen);
  u32 dispatch = 0;
  for (u32 block = 0; block < blocks_.size(); ++block) {
    if (!seen[block] && evidence.ran(blocks_[block].start)) {
      link(dispatch, block);
      order_from(block, seen);
    }
    if (seen[block] && blocks_[block].ending == isa::Transfer::kIndirectJump) dispatch = block;
  }
  postorder_.clear();
  seen.assign(blocks_.size(), false);
  order_from(0, seen);
}

// By iteration, as in Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm".
void FlowGraph::find_dominators() {
  rank_.resize(blocks_.size());
  for (u32 place = 0; place < postorder_.size(); ++place) rank_[postorder_[place]] = place;
  dominators_.assign(blocks_.size(), kOutside);
  dominators_[0] = 0;
  const auto meet = [this](u32 a, u32 b) {
    while (a != b) {
      u32& lower = rank_[a] < rank_[b] ? a : b;
      lower = dominators_[lower];
    }
    return a;
  };
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto block = postorder_.rbegin() + 1; block != postorder_.rend(); ++block) {
      u32 common = kOutside;
      for (const u32 predecessor : blocks_[*block].predecessors)
        if (dominators_[predecessor] != kOutside)
          common = common == kOutside ? predecessor : meet(common, predecessor);
      changed |= std::exchange(dominators_[*block], common) != common;
    }
  }
}

bool FlowGraph::dominates(u32 upper, u32 lower) const {
  if (dominators_[lower] == kOutside) return false;
  while (rank_[lower] < rank_[upper]) lower = dominators_[lower];
  return lower == upper;
}

std::vector<FlowGraph::Loop> FlowGraph::loops() const {
  std::vector<Loop> loops;
  std::vector<u32> last_loop(blocks_.size(), kOutside);
  for (const u32 header : postorder_) {
    Loop loop{header};
    for (const u32 predecessor : blocks_[header].predecessors)
      if (dominates(header, predecessor)) loop.latches.push_back(predecessor);
    if (loop.latches.empty()) continue;
    const auto add = [&](u32 block) {
      if (dominators_[block] != kOutside && std::exchange(last_loop[block], header) != header)
        loop.body.push_back(block);
    };
    add(header);
    std::ranges::for_each(loop.latches, add);
    for (size_t i = 1; i < loop.body.size(); ++i)
      std::ranges::for_each(blocks_[loop.body[i]].predecessors, add);
    std::ranges::sort(loop.body);
    loops.push_back(std::move(loop));
  }
  return loops;
}

}  // namespace bt::analysis
