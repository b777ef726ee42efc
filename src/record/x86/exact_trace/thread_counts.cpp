#include "record/x86/exact_trace/thread_counts.h"

#include <bit>
#include <map>

#include "base/error.h"
#include "replay/unwind/stack_end.h"

namespace bt::record::exact_trace {
namespace {

// A thread may have so many samples, and twice as many as the instructions that it came to.
constexpr u64 kSampleBudget = 300'000;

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

void ThreadCounts::shorten_light_paths() {
  const auto samples_of = [this](bool by_path) {
    absl::flat_hash_map<u64, u8> longest;
    u64 samples = 0;
    for (const auto& [key, count] : cells_) {
      const auto cell = std::bit_cast<Cell>(key);
      u8& known = longest[std::bit_cast<u64>(Cell{0, cell.fragment, by_path ? cell.node : u64{0}})];
      samples += std::max<u8>(known, cell.instructions) - known;
      known = std::max<u8>(known, cell.instructions);
    }
    return samples;
  };
  std::vector<u64> totals(paths_.nodes().size());  // with those below
  for (const auto& [key, count] : cells_) {
    const auto cell = std::bit_cast<Cell>(key);
    totals[cell.node] += count * cell.instructions;
  }
  for (size_t node = totals.size(); --node > 0;)
    totals[paths_.nodes()[node].parent] += totals[node];

  const u64 budget = kSampleBudget + 2 * samples_of(false);
  for (u64 least = 256; least < totals[0] && samples_of(true) > budget; least *= 2) {
    std::vector<u32> homes(paths_.nodes().size());
    for (u32 node = 1; node < homes.size(); ++node) {
      const u32 parent = paths_.nodes()[node].parent;
      homes[node] = node < totals.size() && totals[node] >= least
                        ? node
                        : paths_.left_out_below(homes[parent]);
    }
    Cells merged;
    for (const auto& [key, count] : cells_) {
      auto cell = std::bit_cast<Cell>(key);
      cell.node = homes[cell.node];
      merged[std::bit_cast<u64>(cell)] += count;
    }
    cells_ = std::move(merged);
  }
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
