#include "analysis/trip_counts.h"

#include <algorithm>

#include "analysis/flow_graph.h"
#include "symbols/object.h"

namespace bt::analysis {
namespace {

// Finding loops can take time quadratic in a function's size.
constexpr u64 kLargestFunction = u64{1} << 20;

class LoopCounter {
 public:
  LoopCounter(const symbols::Object& object, const symbols::Symbol& function,
              const Coverage& coverage, std::span<BranchSite> sites)
      : object_(object),
        coverage_(coverage),
        sites_(sites),
        graph_(object, function.start, function.end,
               {[this](u64 address) { return targets_at(address); },
                [&coverage](u64 address) { return coverage.at(address) > 0; }}) {}

  void count() {
    for (const FlowGraph::Loop& loop : graph_.loops())
      if (BranchSite* site = closing_branch(loop); site && site->shows_not_taken)
        site->trips = trips_of(loop);
  }

 private:
  BranchSite* site_at(u64 address) const {
    const auto found = std::ranges::lower_bound(sites_, address, {}, &BranchSite::address);
    return found != sites_.end() && found->address == address ? &*found : nullptr;
  }

  std::vector<u64> targets_at(u64 address) const {
    std::vector<u64> targets;
    if (const BranchSite* site = site_at(address))
      for (const auto& [target, count] : site->targets)
        if (target.object == &object_) targets.push_back(object_.address_of(target.offset));
    return targets;
  }

  static bool contains(const FlowGraph::Loop& loop, u32 block) {
    return std::ranges::binary_search(loop.body, block);
  }

  // kOutside unless the block ends in a direct jump that was seen and stays in the function.
  u32 target_of(const FlowGraph::Block& block) const {
    using enum machine::Transfer;
    if (block.ending != kConditional && block.ending != kJump) return FlowGraph::kOutside;
    const std::vector<u64> targets = targets_at(block.last);
    return targets.empty() ? FlowGraph::kOutside : graph_.block_starting_at(targets[0]);
  }

  // The test at the loop's bottom; else a jump back, which need not lead to the header.
  BranchSite* closing_branch(const FlowGraph::Loop& loop) const {
    BranchSite* best = nullptr;
    std::tuple<bool, bool, u64> best_claim;
    for (const u32 number : loop.body) {
      const u32 target = target_of(graph_.blocks()[number]);
      const bool is_test = is_bottom_test(loop, number);
      const bool jumps_back = target <= number && contains(loop, target);
      if (!is_test && !jumps_back) continue;
      BranchSite* site = site_at(graph_.blocks()[number].last);
      const std::tuple claim(is_test, jumps_back, site->executions());
      if (site->trips || (best && claim <= best_claim)) continue;
      best = site;
      best_claim = claim;
    }
    return best;
  }

  bool is_bottom_test(const FlowGraph::Loop& loop, u32 number) const {
    return std::ranges::count(loop.latches, number) &&
           ways_out(loop, number) != std::pair(false, false);
  }

  // The sides of the block's last branch that lead out of the loop: taken, and not taken.
  std::pair<bool, bool> ways_out(const FlowGraph::Loop& loop, u32 number) const {
    const FlowGraph::Block& block = graph_.blocks()[number];
    if (block.ending != machine::Transfer::kConditional || !site_at(block.last)) return {};
    return {!contains(loop, target_of(block)), !contains(loop, number + 1)};
  }

  u64 exits_from(const FlowGraph::Loop& loop, u32 number) const {
    const BranchSite* site = site_at(graph_.blocks()[number].last);
    if (!site) return 0;
    const auto [when_taken, otherwise] = ways_out(loop, number);
    u64 exits = (when_taken ? site->taken_after_run : 0) + (otherwise ? site->not_taken : 0);
    if (site->kind != BranchKind::kIndirectJump) return exits;
    for (const auto& [target, count] : site->targets)
      if (target.object != &object_ ||
          !contains(loop, graph_.block_starting_at(object_.address_of(target.offset))))
        exits += count;
    return exits;
  }

  Trips trips_of(const FlowGraph::Loop& loop) const {
    Trips trips{coverage_.at(graph_.blocks()[loop.header].start)};
    for (const u32 block : loop.body) trips.exits += exits_from(loop, block);
    // A loop that is tested at its top runs its header once more than its body.
    const bool is_tested_at_bottom =
        std::ranges::any_of(loop.latches, [&](u32 latch) { return is_bottom_test(loop, latch); });
    if (!is_tested_at_bottom)
      trips.iterations -= std::min(trips.iterations, exits_from(loop, loop.header));
    return trips;
  }

  const symbols::Object& object_;
  const Coverage& coverage_;
  std::span<BranchSite> sites_;
  FlowGraph graph_;
};

}  // namespace

Coverage::Coverage(std::vector<Step> steps) : levels_(std::move(steps)) {
  std::ranges::sort(levels_);
  for (size_t i = 1; i < levels_.size(); ++i) levels_[i].second += levels_[i - 1].second;
}

u64 Coverage::at(u64 address) const {
  const auto after = std::ranges::upper_bound(levels_, address, {}, &Step::first);
  return after == levels_.begin() ? 0 : after[-1].second;
}

void count_trips(const symbols::Object& object, const Coverage& coverage,
                 std::span<BranchSite> sites) {
  while (!sites.empty()) {
    const symbols::Symbol* function = object.symbol_at(sites[0].address);
    size_t count = 1;
    while (function && count < sites.size() && sites[count].address < function->end) ++count;
    if (function && function->end - function->start <= kLargestFunction)
      LoopCounter(object, *function, coverage, sites.first(count)).count();
    sites = sites.subspan(count);
  }
}

}  // namespace bt::analysis
