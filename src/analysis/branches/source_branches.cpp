#include "analysis/branches/source_branches.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "analysis/branches/branch_ways.h"
#include "analysis/branches/traced_trips.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/symbols/dwarf/debug_info.h"
#include "binary/symbols/object.h"
#include "profile/selection.h"
#include "profile/symbolize/symbolize.h"

namespace bt::analysis {
namespace {

using profile::Location;

// A line of the source; or, where there is none, an address.
using LineKey = std::tuple<const symbols::Object*, const profile::Function*, profile::TextId, u64>;

// The ends of the sites, with their names.
class Ends {
 public:
  Ends(std::span<const BranchSite> sites, const profile::Naming& naming, Progress& progress) {
    for (const BranchSite& site : sites) {
      add(site.place);
      for (const auto& [target, count] : site.targets) add(target);
    }
    code_ = symbolized({.locations = std::move(locations_)}, naming, progress);
  }

  const profile::Profile& code() const { return code_; }
  const profile::Place& place_of(const Location& location) const {
    return code_.places[numbers_.at(location)];
  }

  // A call leads to a function, whatever has been inlined at its start.
  const profile::Frame& frame_of(const Location& location, bool is_called) const {
    const u32 number = numbers_.at(location);
    return is_called ? code_.frames_at(number).back() : code_.frames[code_.frame_at(number)];
  }

  LineKey key_of(const Location& location, bool is_called) const {
    const profile::Frame& frame = frame_of(location, is_called);
    if (frame.line == 0) return {location.object, nullptr, 0, location.offset};
    return {location.object, frame.function, frame.path, frame.line};
  }

  CodePlace describe(const Location& location, bool is_called) const {
    return code_place_of(code_, frame_of(location, is_called));
  }

  std::vector<SourceWay> ways_of(const BranchSite& site) const {
    const profile::Place& place = place_of(site.place);
    const auto found =
        find_ways(site.place.object, site.address, place.shown_frame - place.first_frame);
    if (!found || !code_.naming.lines) return {};
    std::vector<SourceWay> ways;
    for (const auto& [end, is_taken] : *found) {
      const size_t depth = std::min<size_t>(end.depth, place.frame_count - 1);
      CodePlace to = code_place_of(code_, code_.frames[place.first_frame + depth]);
      if (to.path != end.path) to.file = base_name(end.path);
      to.path = end.path;
      to.line = end.line;
      ways.push_back({std::move(to), is_taken});
    }
    return ways;
  }

 private:
  void add(const Location& location) {
    if (numbers_.try_emplace(location, locations_.size()).second) locations_.push_back(location);
  }

  std::vector<Location> locations_;
  profile::Profile code_;
  absl::flat_hash_map<Location, u32> numbers_;
};

u32 column_of(const BranchSite& site) {
  std::vector<symbols::dwarf::SourceFrame> frames;
  if (const auto* info = site.place.object ? site.place.object->debug_info() : nullptr)
    info->frames_at(site.address, frames);
  return frames.empty() ? 0 : frames.front().column;
}

bool lead_alike(const SourceWay& a, const SourceWay& b) {
  return a.is_taken == b.is_taken && a.end.line == b.end.line && a.end.path == b.end.path;
}

bool is_call(BranchKind kind) {
  return kind == BranchKind::kCall || kind == BranchKind::kIndirectCall;
}

}  // namespace

std::string_view SourceBranch::kind_name() const {
  constexpr std::string_view kNames[] = {"-",    "cond",     "jump",   "switch",
                                         "call", "indirect", "return", "other"};
  if (trips || closes_split_loop) return "loop";
  // An indirect jump that leaves its function is a tail call, or a stub's.
  const bool leaves = kind == BranchKind::kIndirectJump && !targets.empty() &&
                      targets[0].first.label != place.label && !targets[0].first.inlined &&
                      !place.inlined;
  return kNames[static_cast<size_t>(leaves ? BranchKind::kIndirectCall : kind)];
}

std::vector<SourceBranch> merge_by_source(std::span<const BranchSite> sites,
                                          const profile::Naming& naming,
                                          const names::CodeFilter& filter, Progress& progress,
                                          Diagnostics* diagnostics) {
  const Ends ends(sites, naming, progress);
  const std::vector<bool> covered = frames_covered(ends.code(), filter, diagnostics);
  // Copies of a test may jump on opposite conditions, and then their rates must not mix. So a
  // direct branch is also known by where it leads.
  using BranchKey = std::tuple<LineKey, u32, BranchKind, bool, LineKey>;
  absl::flat_hash_map<BranchKey, size_t> rows;
  absl::flat_hash_map<std::pair<size_t, LineKey>, size_t> targets;
  std::vector<SourceBranch> branches;
  for (const BranchSite& site : sites) {
    if (!covered[ends.place_of(site.place).shown_frame]) continue;
    const bool calls = is_call(site.kind);
    const bool is_direct = site.kind == BranchKind::kConditional ||
                           site.kind == BranchKind::kJump || site.kind == BranchKind::kCall;
    const u32 column = column_of(site);
    std::vector<SourceWay> ways = ends.ways_of(site);
    const BranchKey key{ends.key_of(site.place, false), column, site.kind,
                        site.trips || site.closes_split_loop,
                        is_direct ? ends.key_of(site.targets[0].first, calls) : LineKey()};
    const auto [row, is_new] = rows.try_emplace(key, branches.size());
    if (is_new) branches.push_back({{}, ends.describe(site.place, false), column, site.kind});
    SourceBranch& branch = branches[row->second];
    if (is_new)
      branch.ways = std::move(ways);
    else if (!std::ranges::equal(branch.ways, ways, lead_alike))
      branch.ways.clear();
    branch += site;
    branch.addresses.push_back(site.address);
    if (site.loop) branch.loops.push_back(site.loop);
    branch.place.inlined &= ends.frame_of(site.place, false).inlined;
    for (const auto& [target, count] : site.targets) {
      const auto [position, is_unseen] = targets.try_emplace(
          std::pair(row->second, ends.key_of(target, calls)), branch.targets.size());
      if (is_unseen) branch.targets.emplace_back(ends.describe(target, calls), Seen());
      branch.targets[position->second].second += count;
    }
  }
  for (SourceBranch& branch : branches)
    std::ranges::stable_sort(branch.targets, std::greater(),
                             [](const auto& target) { return target.second.total(); });
  sort_branches(branches, BranchOrder::kExecutions);
  return branches;
}

void describe_loops(std::span<SourceBranch> branches, const profile::Request& request,
                    Progress& progress) {
  std::vector<const MachineLoop*> loops;
  for (const SourceBranch& branch : branches)
    for (const auto& loop : branch.loops) loops.push_back(loop.get());
  std::vector<TripDistribution> distributions(loops.size());
  const auto is_file = [](const std::string& path) {
    return static_cast<bool>(open_regular_file(path));
  };
  if (!loops.empty() && request.times.empty() && std::ranges::all_of(request.paths, is_file)) {
    Diagnostics repeated;
    for (const std::string& path : request.paths) {
      const auto recording = request.open(path, profile::TraceView::kPath, repeated);
      count_traced_trips(*recording, request.samples, loops, distributions, progress);
    }
  }
  size_t next = 0;
  for (SourceBranch& branch : branches) {
    for (const auto& loop : branch.loops) {
      TripDistribution& sum = branch.forms[form_of(*loop)];
      for (const auto& [trips, times] : distributions[next++].times) sum.times[trips] += times;
    }
  }
}

bool has_figure_for(BranchOrder order, const BranchCounts& branch) {
  return order == BranchOrder::kCycles        ? branch.mean_cycles().has_value()
         : order == BranchOrder::kCost        ? branch.miss_cycles.has_value()
         : order == BranchOrder::kMispredicts ? branch.mispredicted_share().has_value()
                                              : true;
}

void sort_branches(std::vector<SourceBranch>& branches, BranchOrder order) {
  std::ranges::stable_sort(branches, std::greater(), [order](const SourceBranch& branch) {
    return order == BranchOrder::kMispredicts ? static_cast<double>(branch.mispredicted.total())
           : order == BranchOrder::kCycles    ? branch.total_cycles()
           : order == BranchOrder::kCost      ? branch.miss_cycles.value_or(0)
                                              : static_cast<double>(branch.seen());
  });
}

}  // namespace bt::analysis
