#include "profile/collect/slice_collector.h"

namespace bt::profile {

u64 SliceCollector::passes_in(const trace::Slice& slice) const {
  u64 passes = 0;
  if (wanted_.passes)
    for (const trace::Branch& branch : slice.branches) passes += branch.passed;
  return passes;
}

SliceCollector::Totals SliceCollector::add(const trace::Slice& slice, u32 context) {
  if (const process::Mapping* mapping = slice.thread.find_anywhere(slice.start))
    locator_.prepare(*mapping->object);
  Totals totals{.passes = passes_in(slice)};
  if (wanted_.instructions) totals.instructions = counts_.add_instructions(slice, context);
  if (wanted_.branches && wanted_.previous_edges && wanted_.runs) {
    totals.branches = counts_.add_pairs_and_runs(slice, context);
  } else {
    if (wanted_.branches)
      totals.branches = counts_.add_branches(slice, context, wanted_.previous_edges);
    if (wanted_.runs) counts_.add_runs(slice, context);
  }
  if (wanted_.misses) counts_.add_misses(slice, context);
  if (wanted_.passes) counts_.add_passes(slice, context);
  if (counts_.is_large()) drain();
  return totals;
}

SliceCollector::Totals SliceCollector::skip(const trace::Slice& slice) const {
  return {wanted_.instructions ? slice.instructions() : 0, wanted_.branches ? slice.edges() : 0,
          passes_in(slice)};
}

void SliceCollector::drain() {
  using Group = TraceCounts::Group;
  const auto locate = [this](const Group& group, u64 address) {
    return locator_.locate_branch_end(group.thread, address);
  };
  const auto number = [this](const Group& group, const trace::Edge& edge) {
    return edge.to ? locator_.edge_of(group.thread, edge.from, edge.to) : Transfer::kNoEdge;
  };
  counts_.drain({
      [&](const Group& group, u64 address, u64 count) {
        executions_[{group.context, locate(group, address)}] += count;
      },
      [&](const Group& group, trace::Edge edge, trace::Edge previous, u64 count) {
        transfers_[{group.context, number(group, edge), number(group, previous)}] += count;
      },
      [&](const Group& group, u64 start, u64 end, bool ends_in_branch, u64 count) {
        runs_[{locate(group, start), locate(group, end), ends_in_branch}] += count;
      },
      [&](const Group& group, trace::Edge edge, bool is_taken, u64 count) {
        misses_[{group.context, number(group, edge), is_taken}] += count;
      },
      [&](const Group& group, trace::Edge edge, u64 count) {
        passes_[{group.context, number(group, edge)}] += count;
      },
  });
}

void SliceCollector::add_branches_to(Samples& samples) const {
  samples.transfers.insert(samples.transfers.end(), transfers_.begin(), transfers_.end());
  for (const auto& [run, count] : runs_)
    samples.runs.push_back({std::get<0>(run), std::get<1>(run), std::get<2>(run), count});
  samples.misses.insert(samples.misses.end(), misses_.begin(), misses_.end());
  samples.passes.insert(samples.passes.end(), passes_.begin(), passes_.end());
}

}  // namespace bt::profile
