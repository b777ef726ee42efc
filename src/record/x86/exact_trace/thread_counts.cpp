#include "record/x86/exact_trace/thread_counts.h"

#include <bit>
#include <map>

#include "base/error.h"
#include "replay/unwind/stack_end.h"

namespace bt::record::exact_trace {
namespace {

// A thread's heaviest samples, which keep their paths in any case. It may have as many again, and
// two for each instruction that it came to.
constexpr u64 kWholeSamples = 250'000;

static_assert(kCodeSize / 32 <= 1 << 24, "no fragment is shorter, so a cell can number them all");

}  // namespace

[[gnu::always_inline]] inline void ThreadCounts::count(const Step& step, u64 to,
                                                       u64 stack_pointer) {
  ++cells_[std::bit_cast<u64>(Cell{step.instructions, step.fragment, paths_.current()})];
  if (step.kind < StepKind::kCall || step.kind > StepKind::kReturn) return;
  const u64 next = step.from + step.length;
  if (step.kind == StepKind::kIndirectJump || step.kind == StepKind::kReturn)
    paths_.arrive(to, stack_pointer, step.kind == StepKind::kReturn);
  else if (to != next)  // that only reads its address
    paths_.call(next, stack_pointer, step.fragment, time_);
}

size_t ThreadCounts::add_many(const CodeCache& cache, const Log& log, size_t records,
                              u64 code_time) {
  need_code(code_time);
  paths_.run_in(cache);
  const std::span<const Exit> exits = cache.exits();
  for (size_t i = 0; i + 1 < records; ++i) {
    const u32 exit = log.exits[i];
    if (exit >= exits.size()) fail(kDamagedLog);
    const Step& step = exits[exit].step;
    count(step, is_indirect(step.kind) ? log.targets[i] : step.to, log.stack_pointers[i]);
  }
  return records - 1;
}

// As if the interrupted instruction had called it. Readers look at the byte before a return
// address.
void ThreadCounts::enter_handler(u64 interrupted, u64 stack_pointer, const stack_t&) {
  paths_.call(interrupted + 1, stack_pointer, Fragment::kNone, time_);
}

void ThreadCounts::inherit_stack(const Follower& creator) {
  paths_.continue_from(static_cast<const ThreadCounts&>(creator).paths_, start_time_);
}

void ThreadCounts::leave_program(const CodeCache& cache) {
  paths_.run_in(cache);
  shorten_light_paths();
  write_samples(cache);
  cells_ = {};
  paths_ = {};
}

ThreadCounts::Visits ThreadCounts::visits_of(const Cells& cells, bool by_path) {
  Visits visits;
  for (const auto& [key, count] : cells) {
    const auto cell = std::bit_cast<Cell>(key);
    Visit& visit = visits[std::bit_cast<u64>(Cell{0, cell.fragment, by_path ? cell.node : u64{0}})];
    visit.samples = std::max<u64>(visit.samples, cell.instructions);
    visit.instructions += count * cell.instructions;
  }
  return visits;
}

void ThreadCounts::shorten_light_paths() {
  const auto samples_in = [](const Visits& visits) {
    u64 samples = 0;
    for (const auto& [key, visit] : visits) samples += visit.samples;
    return samples;
  };
  const Visits visits = visits_of(cells_, true);
  const u64 budget = 2 * kWholeSamples + 2 * samples_in(visits_of(cells_, false));
  if (samples_in(visits) <= budget) return;

  std::vector<Visit> heaviest;
  std::vector<u64> totals(paths_.nodes().size());  // with those below
  for (const auto& [key, visit] : visits) {
    heaviest.push_back(visit);
    totals[std::bit_cast<Cell>(key).node] += visit.instructions;
  }
  for (size_t node = totals.size(); --node > 0;)
    totals[paths_.nodes()[node].parent] += totals[node];
  std::ranges::sort(heaviest, std::greater(), &Visit::instructions);
  auto first_light = heaviest.begin();
  for (u64 samples = 0; samples < kWholeSamples;) samples += first_light++->samples;

  // What is light goes to the innermost caller that has such a part of all. The last is the root.
  Cells merged;
  for (const u64 least : {totals[0] / 100, totals[0] / 10, totals[0] / 2, totals[0] + 1}) {
    std::vector<u32> homes(totals.size());
    for (u32 node = 1; node < homes.size(); ++node)
      homes[node] =
          totals[node] >= least ? node : paths_.left_out_below(homes[paths_.nodes()[node].parent]);
    merged.clear();
    for (const auto& [key, count] : cells_) {
      auto cell = std::bit_cast<Cell>(key);
      if (visits.at(std::bit_cast<u64>(Cell{0, cell.fragment, cell.node})).instructions <=
          first_light[-1].instructions)
        cell.node = homes[cell.node];
      merged[std::bit_cast<u64>(cell)] += count;
    }
    if (samples_in(visits_of(merged, true)) <= budget) break;
  }
  cells_ = std::move(merged);
}

void ThreadCounts::write_samples(const CodeCache& cache) {
  std::vector<std::pair<u64, u64>> cells(cells_.begin(), cells_.end());
  std::ranges::sort(cells);  // by node first
  const u64 now = file_.tick();
  std::vector<u64> callers;
  std::map<std::pair<u64, u64>, u64> counts;  // by time and address
  for (auto first = cells.begin(); first != cells.end();) {
    const u32 number = std::bit_cast<Cell>(first->first).node;
    bool has_callers_still = true;
    callers.clear();
    for (u32 at = number; at != CallPaths::kRoot; at = paths_.nodes()[at].parent) {
      const CallPaths::Node& node = paths_.nodes()[at];
      callers.push_back(node.return_address);
      has_callers_still &= paths_.is_alive(node);
    }
    counts.clear();
    for (; first != cells.end() && std::bit_cast<Cell>(first->first).node == number; ++first) {
      const auto cell = std::bit_cast<Cell>(first->first);
      if (cell.instructions == 0) continue;
      const Fragment& fragment = cache.fragments()[cell.fragment];
      // The thread has its last name now. But code that has gone must be dated to when it was
      // there.
      const u64 time =
          has_callers_still && fragment.alive
              ? now
              : std::max({start_time_, fragment.code_time, paths_.nodes()[number].time});
      u64 address = fragment.address;
      for (const u8 length : cache.lengths_from(fragment).first(cell.instructions))
        counts[{time, std::exchange(address, address + length)}] += first->second;
    }
    for (const auto& [place, count] : counts) {
      file_.add_count(task_, place.first, place.second, callers, count);
      counts_.instructions += count;
      if (!callers.empty() && callers[0] == unwind::kCallsLeftOut)
        counts_.on_shortened_paths += count;
    }
  }
}

}  // namespace bt::record::exact_trace
