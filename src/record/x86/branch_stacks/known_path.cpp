#include "record/x86/branch_stacks/known_path.h"

#include <linux/perf_event.h>

#include <algorithm>

#include "base/error.h"
#include "record/session/events/sampling.h"

namespace bt::record {
namespace {

using isa::Transfer;

constexpr int kVisitsToTry = 6;

struct BranchKind {
  Transfer transfer;
  u64 filters;  // those that select it, beside "any"
  u64 type;
};

constexpr BranchKind kBranchKinds[] = {
    {Transfer::kConditional, PERF_SAMPLE_BRANCH_COND, PERF_BR_COND},
    {Transfer::kJump, 0, PERF_BR_UNCOND},
    {Transfer::kIndirectJump, PERF_SAMPLE_BRANCH_IND_JUMP, PERF_BR_IND},
    {Transfer::kCall, PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_CALL, PERF_BR_CALL},
    {Transfer::kIndirectCall, PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_IND_CALL,
     PERF_BR_IND_CALL},
    {Transfer::kReturn, PERF_SAMPLE_BRANCH_ANY_RETURN, PERF_BR_RET},
};

}  // namespace

BranchSelection::BranchSelection(u64 filter, size_t wanted_depth)
    : depth(wanted_depth),
      is_every_kind(filter & PERF_SAMPLE_BRANCH_ANY),
      saves_types(filter & perfdata::branch_filter::kTypeSave) {
  u64 unserved = branch_kinds(filter);
  for (const BranchKind& kind : kBranchKinds) {
    const u64 selecting = kind.filters | PERF_SAMPLE_BRANCH_ANY;
    if (filter & selecting) transfers |= 1U << static_cast<int>(kind.transfer);
    unserved &= ~selecting;
  }
  if (unserved) fail("the branch filters abort_tx, in_tx, no_tx and stack need branch hardware");
}

perfdata::Branch BranchSelection::entry_for(const TakenBranch& branch) const {
  if (!saves_types) return {branch.from, branch.to};
  const u64 type = std::ranges::find(kBranchKinds, branch.transfer, &BranchKind::transfer)->type;
  return {branch.from, branch.to, perfdata::BranchFlags::of_type(type)};
}

KnownPath::KnownPath(pid_t process, pid_t thread, u64 time, const CpuRegisters& first,
                     const Path& path)
    : process_(process), thread_(thread), time_(time), first_(first) {
  u64 start = first.ip;
  absl::flat_hash_map<std::tuple<u64, u64, u64>, u32> numbers;
  auto move = path.stack_moves.begin();
  u32 stack_pointer = 0;
  visits_.reserve(path.branches.size());
  for (const TakenBranch& branch : path.branches) {
    const auto [number, is_new] =
        numbers.try_emplace({start, branch.from, branch.to}, runs_.size());
    if (is_new) {
      runs_.push_back({start, branch});
      runs_by_end_.push_back({branch.from, branch.to, number->second});
      longest_run_ = std::max(longest_run_, branch.from - start);
    }
    Run& run = runs_[number->second];
    Visit visit{number->second, stack_pointer};
    for (; move != path.stack_moves.end() && move->branches == visits_.size(); ++move) {
      stack_pointer = move->stack_pointer;
      const auto offset = static_cast<u32>(move->ip - start);
      if (offset == 0) visit.stack_pointer = stack_pointer;
      if (is_new) run.stack_changes.push_back({offset, stack_pointer - visit.stack_pointer});
    }
    run.visits.push_back(visits_.size());
    visits_.push_back(visit);
    start = branch.to;
  }
  std::ranges::sort(runs_by_end_);
}

bool KnownPath::touches(u64 start, u64 end) const {
  for (auto at = std::ranges::lower_bound(runs_by_end_, RunEnd{start});
       at != runs_by_end_.end() && at->from - std::min(at->from, end) <= longest_run_; ++at)
    if (runs_[at->run].start < end) return true;
  return false;
}

// Every passage is equally likely. The first one after some distance would not be: it is usually a
// loop's first trip.
bool KnownPath::find_history(u64 ip, Bytes stack, const BranchSelection& selection, Random& random,
                             std::vector<perfdata::Branch>& history) const {
  std::vector<const Run*> passing;
  size_t passages = 0;
  for (auto at = std::ranges::lower_bound(runs_by_end_, RunEnd{ip});
       at != runs_by_end_.end() && at->from - ip <= longest_run_; ++at) {
    if (runs_[at->run].start > ip) continue;
    passages += passing.emplace_back(&runs_[at->run])->visits.size();
  }
  std::vector<perfdata::Branch> found;
  for (size_t tries = std::min<size_t>(kVisitsToTry, passages); tries > 0; --tries) {
    size_t choice = random() % passages;
    auto run = passing.begin();
    for (; choice >= (*run)->visits.size(); ++run) choice -= (*run)->visits.size();
    const u32 visit = (*run)->visits[choice];
    found.clear();
    for (size_t at = visit, oldest = oldest_in_history(visit, ip, stack, selection); at > oldest;)
      if (selection.includes(branch_at(--at).transfer))
        found.push_back(selection.entry_for(branch_at(at)));
    if (found.size() > history.size()) std::swap(found, history);
    if (history.size() == selection.depth) break;
  }
  return passages > 0;
}

// A call is still open if the stack pointer has never since been above its return address.
size_t KnownPath::oldest_in_history(u32 visit, u64 ip, Bytes stack,
                                    const BranchSelection& selection) const {
  const Run& run = runs_[visits_[visit].run];
  u32 at_ip = visits_[visit].stack_pointer;
  for (const auto [offset, change] : run.stack_changes)
    if (offset <= ip - run.start) at_ip = visits_[visit].stack_pointer + change;

  i64 highest = 0;
  size_t oldest = visit;
  for (size_t wanted = selection.depth; wanted > 0 && oldest > 0; --oldest) {
    const TakenBranch& branch = branch_at(oldest - 1);
    const auto slot = static_cast<i32>(visits_[oldest].stack_pointer - at_ip);
    const bool is_call =
        branch.transfer == Transfer::kCall || branch.transfer == Transfer::kIndirectCall;
    if (is_call && slot >= highest && slot <= std::ssize(stack) - 8 &&
        load<u64>(&stack[slot]) != branch.from + branch.length)
      break;
    highest = std::max<i64>(highest, slot);
    wanted -= selection.includes(branch.transfer);
  }
  return oldest;
}

// The head's length is random, or a program's rhythm would decide what comes first.
std::vector<u8> KnownPath::encode_counts(const BranchSelection& selection, size_t room,
                                         Random& random) const {
  const size_t first = 1 + visits_.size() / 8 + random() % (1 + visits_.size() / 4);
  for (size_t end = visits_.size(); end > first; end = first + (end - first) / 2) {
    std::vector<u8> raw = count(first, end, selection).encode();
    if (raw.size() <= room) return raw;
  }
  return {};
}

perfdata::PathCounts KnownPath::count(size_t first, size_t end,
                                      const BranchSelection& selection) const {
  // Runs that end in one branch share its number.
  constexpr u32 kUnused = ~u32{0};
  std::vector<u32> numbers(runs_.size(), kUnused);
  for (size_t at = first - selection.is_every_kind; at < end; ++at)
    if (selection.includes(branch_at(at).transfer)) numbers[visits_[at].run] = 0;
  perfdata::PathCounts counts;
  for (const TakenBranch* last = nullptr; const auto& [from, to, run] : runs_by_end_) {
    if (numbers[run] == kUnused) continue;
    const TakenBranch& branch = runs_[run].branch;
    if (!last || *last != branch) counts.branches.push_back(selection.entry_for(branch));
    numbers[run] = counts.branches.size() - 1;
    last = &branch;
  }
  absl::flat_hash_map<std::pair<u32, u32>, u32> steps(2 * counts.branches.size());
  for (size_t at = first; at < end; ++at) {
    const u32 previous = selection.is_every_kind ? 1 + numbers[visits_[at - 1].run] : 0;
    if (const u32 branch = numbers[visits_[at].run]; branch != kUnused) ++steps[{branch, previous}];
  }
  for (const auto& [step, count] : steps) counts.steps.push_back({step.first, step.second, count});
  return counts;
}

}  // namespace bt::record
