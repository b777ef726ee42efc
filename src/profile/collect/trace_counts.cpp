#include "profile/collect/trace_counts.h"

namespace bt::profile {
namespace {

constexpr size_t kMostEntries = 1 << 19;
constexpr size_t kEntriesPerGroup = 16;  // what a group costs by itself

bool ends_run(const trace::Branch& branch) {
  return is_edge(branch) && branch.cause == trace::Branch::Cause::kInstruction;
}

bool is_run(u64 start, u64 end) { return start && start <= end; }

[[gnu::always_inline]] inline void add_run(WordCounts<2>& runs, u64 start, u64 end,
                                           bool ends_in_branch) {
  if (is_run(start, end)) runs.add({start, 2 * (end - start) + ends_in_branch});
}

}  // namespace

TraceCounts::Tables& TraceCounts::tables_of(const trace::Slice& slice, u32 context) {
  const trace::Context& moment = slice.context;
  const auto [entry, added] =
      tables_.try_emplace({context, moment.pid, trace_.history().version(moment), moment.mode});
  if (added) entry->second.group = {context, slice.thread, moment};
  return entry->second;
}

u64 TraceCounts::add_instructions(const trace::Slice& slice, u32 context) {
  WordCounts<2>& runs = tables_of(slice, context).instructions;
  size_ -= runs.size();
  u64 position = slice.start;
  u64 total = slice.instructions_after;
  for (const trace::Branch& branch : slice.branches) {
    runs.add({branch.start_after(position), branch.instructions});
    position = branch.to;
    total += branch.instructions;
  }
  runs.add({position, slice.instructions_after});
  for (const auto& [branch, start, times] : slice.repeats) {
    runs.add({branch.start_after(start), branch.instructions}, times);
    total += times * branch.instructions;
  }
  size_ += runs.size();
  return total;
}

// A pair nearly always tells its run, so one probe does for both.
u64 TraceCounts::add_pairs_and_runs(const trace::Slice& slice, u32 context) {
  Tables& tables = tables_of(slice, context);
  size_ -= tables.size();
  u64 total = 0;
  u64 start = slice.start;
  u64 previous_from = slice.before.empty() ? 0 : slice.before.back().from;
  u64 previous_to = slice.before.empty() ? 0 : slice.before.back().to;
  for (const trace::Branch& branch : slice.branches) {
    const WordCounts<4>::Key pair{branch.from, branch.to, previous_from, previous_to};
    if (ends_run(branch) && start == previous_to) [[likely]] {
      tables.pairs_with_runs.add(pair);
    } else {
      add_run(tables.runs, start, branch.from, ends_run(branch));
      if (is_edge(branch)) tables.pairs.add(pair);
    }
    start = branch.to;
    if (!is_edge(branch)) continue;
    previous_from = branch.from;
    previous_to = branch.to;
    ++total;
  }
  add_last_run(tables.runs, slice);
  size_ += tables.size();
  return total;
}

u64 TraceCounts::add_branches(const trace::Slice& slice, u32 context, bool with_previous) {
  Tables& tables = tables_of(slice, context);
  size_ -= tables.size();
  u64 total = 0;
  u64 previous_from = slice.before.empty() ? 0 : slice.before.back().from;
  u64 previous_to = slice.before.empty() ? 0 : slice.before.back().to;
  for (const trace::Branch& branch : slice.branches) {
    if (!is_edge(branch)) continue;
    if (with_previous)
      tables.pairs.add({branch.from, branch.to, previous_from, previous_to});
    else
      tables.edges.add({branch.from, branch.to});
    previous_from = branch.from;
    previous_to = branch.to;
    ++total;
  }
  for (const auto& [branch, start, times] : slice.repeats) {
    if (!is_edge(branch)) continue;
    tables.edges.add({branch.from, branch.to}, times);
    total += times;
  }
  size_ += tables.size();
  return total;
}

void TraceCounts::add_runs(const trace::Slice& slice, u32 context) {
  WordCounts<2>& runs = tables_of(slice, context).runs;
  size_ -= runs.size();
  u64 start = slice.start;
  for (const trace::Branch& branch : slice.branches)
    add_run(runs, std::exchange(start, branch.to), branch.from, ends_run(branch));
  add_last_run(runs, slice);
  size_ += runs.size();
}

void TraceCounts::add_last_run(WordCounts<2>& runs, const trace::Slice& slice) {
  if (!slice.instructions_after) return;
  const u64 start = slice.branches.empty() ? slice.start : slice.branches.back().to;
  add_run(runs, start, trace_.blocks(slice.context).skip(start, slice.instructions_after), false);
}

void TraceCounts::add_misses(const trace::Slice& slice, u32 context) {
  Tables& tables = tables_of(slice, context);
  size_ -= tables.size();
  const std::vector<trace::Verdict>& verdicts = slice.predictions.verdicts;
  for (size_t i = 0; i < verdicts.size(); ++i)
    if (verdicts[i].missed) tables.taken_misses.add({slice.branches[i].from, slice.branches[i].to});
  for (const auto& [start, order] : slice.predictions.passed_misses)
    tables.passed_misses.add({start, order});
  size_ += tables.size();
}

void TraceCounts::add_passes(const trace::Slice& slice, u32 context) {
  WordCounts<2>& passes = tables_of(slice, context).passes;
  size_ -= passes.size();
  u64 start = slice.start;
  for (const trace::Branch& branch : slice.branches) {
    if (branch.passed) passes.add({start, branch.passed});
    start = branch.to;
  }
  size_ += passes.size();
}

bool TraceCounts::is_large() const {
  return size_ + tables_.size() * kEntriesPerGroup > kMostEntries;
}

void TraceCounts::drain(const Visitor& visit) {
  for (const auto& [key, tables] : tables_) {
    const Group& group = tables.group;
    // Runs overlap: each ends at another taken branch.
    absl::flat_hash_map<u64, u64> by_address;
    trace::BlockCache& blocks = trace_.blocks(group.moment);
    tables.instructions.for_each([&](const auto& run, u64 count) {
      blocks.for_each_of(run[0], run[1], [&](u64 address) { by_address[address] += count; });
    });
    for (const auto& [address, count] : by_address) visit.instruction(group, address, count);
    tables.edges.for_each([&](const auto& edge, u64 count) {
      visit.branch(group, {edge[0], edge[1]}, {}, count);
    });
    tables.pairs.for_each([&](const auto& pair, u64 count) {
      visit.branch(group, {pair[0], pair[1]}, {pair[2], pair[3]}, count);
    });
    tables.pairs_with_runs.for_each([&](const auto& pair, u64 count) {
      visit.branch(group, {pair[0], pair[1]}, {pair[2], pair[3]}, count);
      if (is_run(pair[3], pair[0])) visit.run(group, pair[3], pair[0], true, count);
    });
    tables.runs.for_each([&](const auto& run, u64 count) {
      visit.run(group, run[0], run[0] + run[1] / 2, run[1] % 2, count);
    });
    tables.taken_misses.for_each([&](const auto& edge, u64 count) {
      visit.miss(group, {edge[0], edge[1]}, true, count);
    });
    tables.passed_misses.for_each([&](const auto& miss, u64 count) {
      trace::Edge edge;
      blocks.for_each_conditional(miss[0], miss[1], [&](const trace::Block& block) {
        edge = {block.last, block.end()};
      });
      if (edge.from) visit.miss(group, edge, false, count);
    });
    tables.passes.for_each([&](const auto& run, u64 count) {
      blocks.for_each_conditional(run[0], run[1], [&](const trace::Block& block) {
        visit.pass(group, {block.last, block.end()}, count);
      });
    });
  }
  tables_.clear();
  size_ = 0;
}

}  // namespace bt::profile
