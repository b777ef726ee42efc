#include "analysis/branches/branch_sites.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <algorithm>
#include <map>

#include "analysis/branches/straight_runs.h"
#include "analysis/branches/trip_counts.h"
#include "binary/symbols/object.h"
#include "profile/block_times.h"

namespace bt::analysis {
namespace {

using profile::Location;
using profile::Transfer;
using enum BranchKind;

BranchKind kind_of(isa::Transfer transfer) {
  constexpr BranchKind kKinds[] = {kOther, kConditional,  kJump,  kIndirectJump,
                                   kCall,  kIndirectCall, kReturn};
  const auto number = static_cast<size_t>(transfer);
  return number < std::size(kKinds) ? kKinds[number] : kOther;
}

BranchKind kind_of(perfdata::BranchFlags flags) {
  constexpr BranchKind kKinds[] = {kUnknown, kConditional,  kJump,  kIndirectJump,
                                   kCall,    kIndirectCall, kReturn};
  return flags.type() < std::size(kKinds) ? kKinds[flags.type()] : kOther;
}

// The kernel rewrites its own code, so there only the recording tells what an instruction was.
bool has_code(const symbols::Object* object) {
  return can_decode(object) && !object->identity().in_kernel();
}

Location moved(Location location, u64 distance) {
  return {location.object, location.offset + distance, 0, location.mode};
}

u64 address_of(const Location& location) {
  return location.object ? location.object->address_of(location.offset) : location.offset;
}

Evidence evidence_of(const perfdata::Attr& event) {
  if (event.has_paths()) return Evidence::kPaths;
  return event.has_software_branches() ? Evidence::kSkewedStacks : Evidence::kStacks;
}

void add_taken(BranchCounts& counts, const profile::BranchTally& tally, u32 batch) {
  counts.taken += {batch, tally.executions};
  counts.predicted += {batch, tally.predicted};
  counts.mispredicted += {batch, tally.mispredicted};
  counts.timed += {batch, tally.timed};
  counts.cycles += {batch, tally.cycles};
}

class SiteFinder {
 public:
  explicit SiteFinder(const profile::Profile& profile) : profile_(profile) {}

  void add_transfers() {
    struct EdgeCounts {
      BranchCounts counts;
      BranchKind kind = kUnknown;
    };
    std::vector<EdgeCounts> edges(profile_.edges.size());
    absl::flat_hash_map<std::pair<u32, u32>, Seen> runs;  // by the edges around them
    for (const auto& [transfer, count] : profile_.transfers) {
      const perfdata::Attr& event = profile_.events[profile_.contexts[transfer.context].event].attr;
      if (profile_.runs.empty()) evidence_ = std::max(evidence_, evidence_of(event));
      EdgeCounts& edge = edges[transfer.edge];
      // A trace's cycles are rounded means of what add_times() reads in full.
      add_taken(edge.counts,
                profile::BranchTally::of(
                    event.is_from_trace ? perfdata::BranchFlags() : transfer.flags(), count),
                transfer.batch);
      edge.kind = std::max(edge.kind, kind_of(transfer.flags()));
      if (transfer.previous_edge == Transfer::kHiddenEdge)
        edge.counts.shows_not_taken = false;
      else if (transfer.follows_run() && profile_.runs.empty())
        runs[{transfer.previous_edge, transfer.edge}] += {transfer.batch, count};
    }
    for (size_t number = 0; number < edges.size(); ++number) {
      const EdgeCounts& edge = edges[number];
      if (edge.counts.taken.total() == 0) continue;
      BranchSite& site = site_at(profile_.locations[profile_.edges[number].from]);
      site += edge.counts;
      if (!has_code(site.place.object)) site.kind = std::max(site.kind, edge.kind);
      add_target(site, moved(profile_.locations[profile_.edges[number].to], 0), edge.counts.taken);
    }
    StraightRuns straight(profile_);
    for (const auto& [around, count] : runs) {
      const profile::Edge& before = profile_.edges[around.first];
      const u32 end = profile_.edges[around.second].from;
      if (!straight.connects(before.to, end)) continue;
      add_run(profile_.locations[before.to], profile_.locations[end], count);
      if (BranchSite* site = known_site(before.from)) site->taken_before_run += count;
    }
    for (const profile::Run& run : profile_.runs)
      if (straight.connects(run.start, run.end))
        add_run(profile_.locations[run.start], profile_.locations[run.end], {0, run.count},
                run.ends_in_branch);
  }

  void add_misses() {
    for (const auto& [way, count] : profile_.misses)
      if (BranchSite* site = known_site(profile_.edges[way.edge].from))
        site->mispredicted += {0, count};
    for (auto& [object, found] : by_object_) {
      for (auto& [address, site] : found.sites) {
        site.is_modelled = true;
        site.predicted = {0, site.seen() - std::min(site.seen(), site.mispredicted.total())};
      }
    }
  }

  // A miss costs what one did where the program was recorded. But the model can be wrong, and the
  // time lost must show in the code just before and after the branch.
  void add_times() {
    using Blocks = std::vector<profile::BlockTimes::Block>;
    absl::flat_hash_map<BranchSite*, Blocks> leading;
    absl::flat_hash_map<BranchSite*, Blocks> around;
    StraightRuns straight(profile_);
    for (const auto& [transfer, count] : profile_.transfers) {
      if (!transfer.follows_run()) continue;
      const auto [origin, start] = profile_.edges[transfer.previous_edge];
      const auto [end, next] = profile_.edges[transfer.edge];
      if (!straight.connects(start, end)) continue;
      const profile::BlockTimes::Block block{start, end, next, count};
      leading[known_site(end)].push_back(block);
      if (BranchSite* before = known_site(origin); before != known_site(end))
        around[before].push_back(block);
      auto& sites = by_object_[profile_.locations[end].object].sites;
      for (auto at = sites.lower_bound(address_of(profile_.locations[start]));
           at != sites.end() && at->first <= address_of(profile_.locations[end]); ++at)
        if (at->second.mispredicted.total()) around[&at->second].push_back(block);
    }
    double penalty = 0;
    for (const profile::Input& input : profile_.inputs)
      penalty += input.clock.value().misprediction_cycles / std::ssize(profile_.inputs);
    const profile::BlockTimes times(profile_.locations, profile_.efforts);
    for (auto& [object, found] : by_object_) {
      for (auto& [address, site] : found.sites) {
        site.effort = times.effort_of(leading[&site]);
        if (!site.is_modelled) continue;
        const auto misses = static_cast<double>(site.mispredicted.total());
        const profile::Effort near =
            misses > 0 ? times.effort_of(around[&site]) : profile::Effort();
        site.miss_cycles = std::min(misses * penalty, near.cycles + near.step);
      }
    }
  }

  std::vector<BranchSite> finish() {
    std::vector<ObjectSites*> objects;
    for (auto& [object, found] : by_object_)
      if (!found.sites.empty()) objects.push_back(&found);
    std::ranges::sort(objects, {}, [](const ObjectSites* found) {
      return order_of(found->sites.begin()->second.place);
    });
    std::vector<BranchSite> all;
    for (ObjectSites* found : objects) {
      const size_t first = all.size();
      for (auto& [address, site] : found->sites) {
        std::ranges::sort(site.targets, {}, [](const auto& target) {
          return std::pair(~target.second.total(), order_of(target.first));
        });
        all.push_back(std::move(site));
      }
      const symbols::Object* object = all.back().place.object;
      if (has_code(object))
        count_trips(*object, Coverage(std::move(found->runs)), std::span(all).subspan(first));
    }
    return all;
  }

 private:
  struct ObjectSites {
    std::map<u64, BranchSite> sites;  // by address
    std::vector<Coverage::Run> runs;
  };

  static std::pair<u32, u64> order_of(const Location& location) {
    return {location.object ? location.object->id() : UINT32_MAX, location.offset};
  }

  static void add_target(BranchSite& site, const Location& target, const Seen& count) {
    // Edges are distinct, but for the run-time addresses that may tell their ends apart.
    const bool is_direct = site.targets.size() == 1 && site.targets[0].first == target;
    if (is_direct)
      site.targets[0].second += count;
    else
      site.targets.emplace_back(target, count);
  }

  BranchSite* known_site(u32 number) {
    const Location& location = profile_.locations[number];
    auto& sites = by_object_[location.object].sites;
    const auto site = sites.find(address_of(location));
    return site == sites.end() ? nullptr : &site->second;
  }

  BranchSite& site_at(const Location& location) {
    const u64 address = address_of(location);
    const auto [entry, is_new] = by_object_[location.object].sites.try_emplace(address);
    BranchSite& site = entry->second;
    if (!is_new) return site;
    site.place = moved(location, 0);
    site.address = address;
    site.evidence = evidence_;
    if (!has_code(location.object)) return site;
    if (const auto instruction = instruction_at(*location.object, address)) {
      site.kind = kind_of(instruction->transfer);
      if (instruction->is_direct())
        site.targets.emplace_back(moved(location, instruction->target - address), Seen());
    }
    return site;
  }

  // Every conditional branch inside a straight run was not taken. Without the code, only those are
  // known that were taken at some other time.
  void add_run(const Location& start, const Location& end, const Seen& count,
               bool ends_in_branch = true) {
    const u64 first = address_of(start);
    const u64 last = address_of(end);
    if (ends_in_branch) site_at(end).taken_after_run += count;
    ObjectSites& found = by_object_[start.object];
    found.runs.push_back({first, last + ends_in_branch, count});
    if (!has_code(start.object)) {
      for (auto at = found.sites.lower_bound(first); at != found.sites.end() && at->first < last;
           ++at)
        at->second.not_taken += count;
      return;
    }
    for (u64 address = first; address < last;) {
      const isa::Instruction instruction =
          instruction_at(*start.object, address).value_or(isa::Instruction{.length = 1});
      if (instruction.transfer == isa::Transfer::kConditional)
        site_at(moved(start, address - first)).not_taken += count;
      address += instruction.length;
    }
  }

  const profile::Profile& profile_;
  Evidence evidence_ = Evidence::kExact;
  absl::node_hash_map<const symbols::Object*, ObjectSites> by_object_;
};

}  // namespace

BranchCounts& BranchCounts::operator+=(const BranchCounts& other) {
  evidence = std::max(evidence, other.evidence);
  using C = BranchCounts;
  for (const auto count : {&C::taken, &C::taken_after_run, &C::not_taken, &C::predicted,
                           &C::mispredicted, &C::timed, &C::cycles})
    this->*count += other.*count;
  shows_not_taken &= other.shows_not_taken;
  is_modelled |= other.is_modelled;
  closes_split_loop |= other.closes_split_loop;
  effort += other.effort;
  if (other.miss_cycles) miss_cycles = miss_cycles.value_or(0) + *other.miss_cycles;
  if (other.trips) {
    if (!trips) trips.emplace();
    for (const auto count : {&Trips::iterations, &Trips::entries, &Trips::exits})
      (*trips).*count += (*other.trips).*count;
  }
  return *this;
}

std::optional<Estimate> BranchCounts::taken_share() const {
  // A stack's oldest branch ends no run, in which it could have been seen not taken.
  const Seen& jumps = evidence == Evidence::kExact ? taken : taken_after_run;
  return shows_not_taken ? estimate_share(jumps, not_taken, evidence) : std::nullopt;
}

std::optional<Estimate> BranchCounts::way_share(bool is_taken) const {
  const std::optional<Estimate> share = taken_share();
  return share && !is_taken ? share->of_the_rest() : share;
}

std::optional<Estimate> BranchCounts::mispredicted_share() const {
  return estimate_share(mispredicted, predicted, evidence);
}

std::optional<Estimate> BranchCounts::mean_cycles() const {
  return effort.executions ? estimate_cycles(effort) : estimate_mean(cycles, timed, evidence);
}

std::optional<Estimate> BranchCounts::mean_trips() const {
  return trips ? estimate_trips(*trips, evidence) : std::nullopt;
}

Estimate BranchCounts::share_of(const Seen& target) const {
  return estimate_share(target, Seen(taken) -= target, evidence).value_or(Estimate());
}

std::optional<Estimate> estimate_cycles(const profile::Effort& effort) {
  const std::optional<double> mean = effort.cycles_each();
  if (!mean) return std::nullopt;
  const double error = effort.error() / static_cast<double>(effort.executions);
  return Estimate{*mean, std::max(*mean - error, 0.0), *mean + error, effort.is_weak()};
}

std::optional<Estimate> estimate_ipc(const profile::Effort& effort) {
  const std::optional<double> rate = effort.instructions_per_cycle();
  if (!rate) return std::nullopt;
  const double error = effort.error() / effort.cycles;
  return Estimate{*rate, *rate / (1 + error), *rate / (1 - error), effort.is_weak()};
}

std::vector<BranchSite> find_branch_sites(const profile::Profile& profile) {
  SiteFinder finder(profile);
  finder.add_transfers();
  if (profile.is_modelled()) finder.add_misses();
  if (!profile.efforts.empty()) finder.add_times();
  return finder.finish();
}

}  // namespace bt::analysis
