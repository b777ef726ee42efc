#include "analysis/branches/block_costs.h"

#include <algorithm>

#include "analysis/branches/branch_sites.h"
#include "analysis/branches/straight_runs.h"
#include "binary/symbols/object.h"
#include "profile/block_times.h"
#include "profile/selection.h"

namespace bt::analysis {
namespace {

// So many executions of a block took so long.
struct Timing {
  u32 start;
  u32 end;
  u16 cycles;
  u64 count;

  auto operator<=>(const Timing&) const = default;
};

// `timings` are those of one block, fastest first.
BlockCost cost_of(std::span<const Timing> timings) {
  BlockCost block{timings[0].start, timings[0].end};
  for (const Timing& timing : timings) {
    block.executions += timing.count;
    block.cycles += timing.count * timing.cycles;
  }
  u64 faster = 0;
  for (const Timing& timing : timings) {
    if (2 * faster < block.executions) block.median = timing.cycles;
    if (10 * faster < 9 * block.executions) block.ninetieth_percentile = timing.cycles;
    faster += timing.count;
  }
  return block;
}

std::vector<BlockCost> costs_of(std::vector<Timing> timings) {
  std::ranges::sort(timings);
  std::vector<BlockCost> blocks;
  for (std::span<const Timing> rest = timings; !rest.empty();) {
    size_t count = 1;
    while (count < rest.size() && rest[count].start == rest[0].start &&
           rest[count].end == rest[0].end)
      ++count;
    blocks.push_back(cost_of(std::exchange(rest, rest.subspan(count)).first(count)));
  }
  return blocks;
}

// Those that no sample fell in are left out.
std::vector<BlockCost> costs_from_efforts(const profile::Profile& profile) {
  absl::flat_hash_map<std::pair<u32, u32>, std::vector<profile::BlockTimes::Block>> ways;
  for (const auto& [transfer, count] : profile.transfers) {
    if (!transfer.follows_run()) continue;
    const u32 start = profile.edges[transfer.previous_edge].to;
    const auto [end, next] = profile.edges[transfer.edge];
    ways[{start, end}].push_back({start, end, next, count});
  }
  const profile::BlockTimes times(profile.locations, profile.efforts);
  std::vector<BlockCost> blocks;
  for (const auto& [ends, executions] : ways)
    if (const profile::Effort effort = times.effort_of(executions); effort.cycles >= 1)
      blocks.push_back({ends.first, ends.second, effort.executions,
                        static_cast<u64>(std::llround(effort.cycles)), 0, 0, effort});
  return blocks;
}

BlockTable make_table(u32 event, std::span<const BlockCost> blocks, const profile::Profile& profile,
                      const std::vector<bool>& covered, u64 hidden_cycles) {
  BlockTable table{event};
  table.cycles_over_gaps = hidden_cycles;
  StraightRuns runs(profile);
  for (const BlockCost& block : blocks) {
    const bool is_block = runs.connects(block.start, block.end);
    (is_block ? table.cycles : table.cycles_over_gaps) += block.cycles;
    if (is_block &&
        (covered[profile.frame_at(block.start)] || covered[profile.frame_at(block.end)]))
      table.blocks.push_back(block);
  }
  std::ranges::sort(table.blocks, {}, [&](const BlockCost& block) {
    const symbols::Object* object = profile.locations[block.start].object;
    return std::tuple(~block.cycles, object ? object->id() : UINT32_MAX,
                      profile.places[block.start].address, profile.places[block.end].address);
  });
  return table;
}

}  // namespace

std::vector<BlockTable> find_block_costs(const profile::Profile& profile,
                                         const names::CodeFilter& filter) {
  const std::vector<bool> covered = frames_covered(profile, filter);
  if (!profile.efforts.empty())
    return {make_table(profile.contexts[profile.efforts[0].context].event,
                       costs_from_efforts(profile), profile, covered, 0)};
  std::vector<std::vector<Timing>> timings(profile.events.size());
  std::vector<u64> hidden_cycles(timings.size());
  for (const auto& [transfer, count] : profile.transfers) {
    const u32 event = profile.contexts[transfer.context].event;
    const u16 cycles = profile.events[event].attr.is_from_trace ? 0 : transfer.flags().cycles();
    if (transfer.previous_edge == profile::Transfer::kHiddenEdge)
      hidden_cycles[event] += count * cycles;
    if (transfer.follows_run() && cycles)
      timings[event].push_back({profile.edges[transfer.previous_edge].to,
                                profile.edges[transfer.edge].from, cycles, count});
  }
  std::vector<BlockTable> tables;
  for (const perfdata::Event& event : profile.events)
    if (!timings[event.index].empty() || hidden_cycles[event.index])
      tables.push_back(make_table(event.index, costs_of(std::move(timings[event.index])), profile,
                                  covered, hidden_cycles[event.index]));
  return tables;
}

}  // namespace bt::analysis
