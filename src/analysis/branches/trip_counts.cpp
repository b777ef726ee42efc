#include "analysis/branches/trip_counts.h"

#include <algorithm>
#include <set>

#include "analysis/branches/flow_graph.h"
#include "binary/symbols/dwarf/debug_info.h"
#include "binary/symbols/object.h"

namespace bt::analysis {
namespace {

// Finding loops can take time quadratic in a function's size.
constexpr u64 kLargestFunction = u64{1} << 20;

using Parts = std::vector<const symbols::Symbol*>;

// The functions that have sites, each with the parts that the compiler moved away from it, such as
// f.cold. Unlike a function that it ends by jumping to, such a part jumps back into its middle.
std::map<u64, Parts> find_functions(const symbols::Object& object,
                                    std::span<const BranchSite> sites) {
  std::map<u64, Parts> functions;
  std::set<std::pair<u64, u64>> entered;  // from one symbol, at another's start or anywhere else
  std::set<std::pair<u64, u64>> entered_in_middle;
  for (const BranchSite& site : sites) {
    const symbols::Symbol* from = object.symbol_at(site.address);
    if (!from || from->end - from->start > kLargestFunction) continue;
    functions.try_emplace(from->start, Parts{from});
    if (site.kind != BranchKind::kConditional && site.kind != BranchKind::kJump &&
        site.kind != BranchKind::kIndirectJump)
      continue;
    for (const auto& [target, count] : site.targets) {
      const u64 address = object.address_of(target.offset);
      const symbols::Symbol* to = target.object == &object ? object.symbol_at(address) : nullptr;
      if (!to || to == from) continue;
      entered.emplace(from->start, to->start);
      if (address != to->start) entered_in_middle.emplace(from->start, to->start);
    }
  }
  for (const auto& [from, to] : entered_in_middle) {
    const auto part = functions.find(from);
    const auto whole = functions.find(to);
    if (part == functions.end() || whole == functions.end() || !entered.contains({to, from}))
      continue;
    // Where each jumps into the other's middle, only their names tell which was moved.
    if (entered_in_middle.contains({to, from}) &&
        part->second[0]->name.find(".cold") == std::string_view::npos)
      continue;
    whole->second.insert(whole->second.end(), part->second.begin(), part->second.end());
    functions.erase(part);
  }
  return functions;
}

class LoopCounter {
 public:
  LoopCounter(const symbols::Object& object, std::span<const symbols::Symbol* const> parts,
              const Coverage& coverage, std::span<BranchSite> sites)
      : object_(object),
        coverage_(coverage),
        sites_(sites),
        graph_(object, parts,
               {[this](u64 address) { return targets_at(address); },
                [&coverage](u64 address) { return coverage.has(address); }}) {}

  void count() {
    const std::vector<FlowGraph::Loop> loops = graph_.loops();
    std::vector<std::pair<const FlowGraph::Loop*, BranchSite*>> closed;
    for (const FlowGraph::Loop& loop : loops)
      if (BranchSite* site = closing_branch(loop); site && site->shows_not_taken) {
        site->trips = trips_of(loop);
        site->loop = std::make_shared<MachineLoop>(shape_of(loop, site->address));
        closed.emplace_back(&loop, site);
      }
    for (size_t i = 0; i < closed.size(); ++i) {
      const auto [inner, test] = closed[i];
      const auto outer = std::find_if(closed.begin() + i + 1, closed.end(), [&](const auto& each) {
        return contains(*each.first, closed[i].first->header);
      });
      if (outer == closed.end() || !are_one_loop(*inner, test->address, *outer->first)) continue;
      for (BranchSite* site : {test, outer->second}) {
        site->closes_split_loop = true;
        site->trips.reset();
        site->loop.reset();
      }
    }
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

  // Its line, its column and its copy of a function.
  std::tuple<u32, u32, u64> place_of(u64 address) const {
    std::vector<symbols::dwarf::SourceFrame> frames;
    object_.frames_at(address, frames);
    frames.resize(1);
    return {frames[0].line, frames[0].column, frames[0].entry.offset};
  }

  // A compiler that threads an `if` through a loop's test makes two loops, one inside the other,
  // and neither has the source's trips. The inner's test then leaves both, as does a copy in the
  // outer.
  bool are_one_loop(const FlowGraph::Loop& inner, u64 test, const FlowGraph::Loop& outer) const {
    const auto last_of = [this](u32 block) { return graph_.blocks()[block].last; };
    const auto leaves = [&](u32 block) {
      return ways_out(outer, block) != std::pair(false, false);
    };
    const auto own = std::ranges::find(inner.body, test, last_of);
    if (own == inner.body.end() || !leaves(*own)) return false;
    const auto place = place_of(test);
    return std::get<0>(place) && std::ranges::any_of(outer.body, [&](u32 block) {
             return !contains(inner, block) && leaves(block) && place_of(last_of(block)) == place;
           });
  }

  static bool contains(const FlowGraph::Loop& loop, u32 block) {
    return std::ranges::binary_search(loop.body, block);
  }

  // kOutside unless the block ends in a direct jump that was seen and stays in the function.
  u32 target_of(const FlowGraph::Block& block) const {
    using enum isa::Transfer;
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
      const std::tuple claim(is_test, jumps_back, site->seen());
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
    if (block.ending != isa::Transfer::kConditional || !site_at(block.last)) return {};
    return {!contains(loop, target_of(block)), !contains(loop, number + 1)};
  }

  Seen exits_from(const FlowGraph::Loop& loop, u32 number) const {
    const BranchSite* site = site_at(graph_.blocks()[number].last);
    if (!site) return {};
    const auto [when_taken, otherwise] = ways_out(loop, number);
    Seen exits;
    if (when_taken) exits += site->taken_after_run;
    if (otherwise) exits += site->not_taken;
    if (site->kind != BranchKind::kIndirectJump) return exits;
    for (const auto& [target, count] : site->targets)
      if (target.object != &object_ ||
          !contains(loop, graph_.block_starting_at(object_.address_of(target.offset))))
        exits += count;
    return exits;
  }

  // The runs that passed the header, and came there from this latch.
  Seen returns_from(const FlowGraph::Loop& loop, u32 latch) const {
    const FlowGraph::Block& block = graph_.blocks()[latch];
    const BranchSite* site = site_at(block.last);
    if (target_of(block) == loop.header) return site->taken_before_run;
    if (site && site->kind == BranchKind::kConditional) return site->not_taken;
    if (!site || site->kind != BranchKind::kIndirectJump)
      return site ? site->taken_before_run : coverage_.at(block.last);
    Seen returns;
    for (const auto& [target, count] : site->targets)
      if (target.object == &object_ &&
          object_.address_of(target.offset) == graph_.blocks()[loop.header].start)
        returns += count;
    return returns;
  }

  // A rotated loop may be entered past its first instructions, and then looks as if tested at its
  // top. But its header holds lines of the body, and a copy of the test guards the way in.
  bool header_ends_body(const FlowGraph::Loop& loop) const {
    if (ways_out(loop, loop.header) == std::pair(false, false)) return false;
    const FlowGraph::Block& header = graph_.blocks()[loop.header];
    const auto test = place_of(header.last);
    bool has_body = false;
    for (u64 address = header.start; address < header.last && !has_body;
         address += instruction_at(object_, address).value_or(isa::Instruction{1}).length) {
      const auto [line, column, function] = place_of(address);
      has_body = function == std::get<2>(test) && line > std::get<0>(test);
    }
    if (!has_body || !std::get<0>(test)) return false;
    for (u32 number = 0; number < graph_.blocks().size(); ++number)
      if (const FlowGraph::Block& block = graph_.blocks()[number];
          block.ending == isa::Transfer::kConditional && !contains(loop, number) &&
          place_of(block.last) == test)
        return true;
    return false;
  }

  bool is_tested_at_bottom(const FlowGraph::Loop& loop) const {
    return std::ranges::any_of(loop.latches,
                               [&](u32 latch) { return is_bottom_test(loop, latch); }) ||
           header_ends_body(loop);
  }

  MachineLoop shape_of(const FlowGraph::Loop& loop, u64 closing_branch) const {
    const auto range_of = [&](u32 number) {
      const FlowGraph::Block& block = graph_.blocks()[number];
      return std::pair(
          block.start,
          block.last + instruction_at(object_, block.last).value_or(isa::Instruction{1}).length);
    };
    const auto [header, header_end] = range_of(loop.header);
    MachineLoop shape{&object_, header, header_end, closing_branch, {}, is_tested_at_bottom(loop)};
    for (const u32 number : loop.body) shape.body.push_back(range_of(number));
    std::ranges::sort(shape.body);
    return shape;
  }

  Trips trips_of(const FlowGraph::Loop& loop) const {
    Trips trips{coverage_.at(graph_.blocks()[loop.header].start)};
    trips.entries = trips.iterations;
    for (const u32 latch : loop.latches) trips.entries -= returns_from(loop, latch);
    for (const u32 block : loop.body) trips.exits += exits_from(loop, block);
    // A loop that is tested at its top runs its header once more than its body.
    if (!is_tested_at_bottom(loop)) trips.iterations -= exits_from(loop, loop.header);
    return trips;
  }

  const symbols::Object& object_;
  const Coverage& coverage_;
  std::span<BranchSite> sites_;
  FlowGraph graph_;
};

}  // namespace

Coverage::Coverage(std::vector<Run> runs) : runs_(std::move(runs)) {
  std::ranges::sort(runs_, {}, &Run::start);
  for (u64 reach = 0; const Run& run : runs_) reaches_.push_back(reach = std::max(reach, run.end));
}

Seen Coverage::at(u64 address) const {
  Seen count;
  for (size_t i = std::ranges::upper_bound(reaches_, address) - reaches_.begin();
       i < runs_.size() && runs_[i].start <= address; ++i)
    if (runs_[i].end > address) count += runs_[i].count;
  return count;
}

bool Coverage::has(u64 address) const {
  const size_t first = std::ranges::upper_bound(reaches_, address) - reaches_.begin();
  return first < runs_.size() && runs_[first].start <= address;
}

void count_trips(const symbols::Object& object, const Coverage& coverage,
                 std::span<BranchSite> sites) {
  for (const auto& [start, parts] : find_functions(object, sites))
    LoopCounter(object, parts, coverage, sites).count();
}

}  // namespace bt::analysis
