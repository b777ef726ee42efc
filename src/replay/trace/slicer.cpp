#include "replay/trace/slicer.h"

#include <algorithm>

namespace bt::trace {
namespace {

constexpr size_t kDeepestSignals = 16;
constexpr u64 kSyscallSize = 2;  // the kernel steps back over it to restart a call

}  // namespace

u64 Slice::instructions() const {
  u64 count = instructions_after;
  for (const Branch& branch : branches) count += branch.instructions;
  for (const Repeat& repeat : repeats) count += repeat.times * repeat.branch.instructions;
  return count;
}

u64 Slice::edges() const {
  u64 count = std::ranges::count_if(branches, is_edge);
  for (const Repeat& repeat : repeats) count += is_edge(repeat.branch) * repeat.times;
  return count;
}

bool Slicer::next(Slice& slice) {
  if (rest_.branches.empty() && !trace_.next(rest_)) return false;
  static_cast<ThreadStretch&>(slice) = rest_;
  slice.branches = rest_.branches.first(std::min(rest_.branches.size(), most_branches_));
  rest_.branches = rest_.branches.subspan(slice.branches.size());
  if (!rest_.branches.empty()) {
    rest_.repeats = {};
    rest_.start = slice.branches.back().to;
    slice.instructions_after = 0;
    slice.gap.reset();
  }
  slice.branch_number = branches_;
  branches_ += slice.branches.size();
  if (predictors_) predictors_->predict(slice, slice.predictions);

  Thread& thread = threads_[slice.context.tid];
  if (!slice.branches.empty() && slice.branches[0].cause == Branch::Cause::kBegin)
    resume(thread, slice.branches[0].to);
  slice.before = thread.past.edges;
  remember(thread, slice);
  if (itrace_.instruction_period) count_instructions(thread, slice);
  return true;
}

// A history runs on through system calls. A signal handler starts its own.
void Slicer::resume(Thread& thread, u64 address) {
  const auto leads_here = [&](const Past& past) {
    return address == past.resumes_at || address == past.resumes_at - kSyscallSize;
  };
  if (leads_here(thread.past)) return;
  std::vector<Past>& interrupted = thread.interrupted;
  if (const auto found = std::find_if(interrupted.rbegin(), interrupted.rend(), leads_here);
      found != interrupted.rend()) {
    thread.past = std::move(*found);
    interrupted.erase(std::prev(found.base()), interrupted.end());
    return;
  }
  if (interrupted.size() == kDeepestSignals) interrupted.erase(interrupted.begin());
  interrupted.push_back(std::exchange(thread.past, {}));
}

void Slicer::remember(Thread& thread, const Slice& slice) const {
  std::vector<Edge>& edges = thread.past.edges;
  for (const Branch& branch : slice.branches.last(std::min(slice.branches.size(), history_ + 1)))
    if (is_edge(branch)) edges.push_back(slice.edge_of(branch));
  if (edges.size() > history_) edges.erase(edges.begin(), edges.end() - history_);
  if (!slice.branches.empty() && slice.branches.back().ends) {
    const Branch& last = slice.branches.back();
    thread.past.resumes_at = last.from + last.length;
    if (last.to) thread.past = {};  // what it ran there is unknown
  }
  if (slice.gap) thread.past = {};
}

void Slicer::count_instructions(Thread& thread, Slice& slice) const {
  const u64 instructions = slice.instructions();
  slice.instructions_owed = thread.instructions_owed;
  thread.instructions_owed += instructions;
  slice.clock_ticked = false;
  if (!itrace_.period_is_time) {
    thread.instructions_owed %= itrace_.instruction_period;
  } else if (const u64 period = slice.context.time / itrace_.instruction_period; instructions) {
    slice.clock_ticked = std::exchange(thread.period, period) != period;
    if (slice.clock_ticked) thread.instructions_owed = instructions - 1;
  }
}

}  // namespace bt::trace
