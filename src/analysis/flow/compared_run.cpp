#include "analysis/flow/compared_run.h"

#include <algorithm>

namespace bt::analysis::flow {

ComparedRun::ComparedRun(Ground& ground, TraceWalk& walk, const CodeChoice& code,
                         bool with_libraries, std::vector<i32>& threads, size_t index)
    : ground_(ground),
      walk_(walk),
      with_libraries_(with_libraries),
      threads_(threads),
      index_(index),
      builder_(tree_, 0, !code.from.empty(), 0) {
  walk.callers_of(0);  // which may take a walk of its own
  ground.trace.rewind();
}

const ComparedRun::Step* ComparedRun::peek(size_t index) {
  while (index >= queue_.size()) {
    while (next_branch_ == stretch_.branches.size())
      if (!next_stretch()) return nullptr;
    const trace::Branch& branch = stretch_.branches[next_branch_++];
    add_if_compared(branch);
    walker_->take(branch);
  }
  return &queue_[index];
}

bool ComparedRun::next_stretch() {
  gap_ = stretch_.gap;
  if (gap_) return false;
  for (trace::ThreadStretch stretch; ground_.trace.next(stretch);) {
    const i32 tid = stretch.context.tid;
    if (stretch.branches.empty() && !stretch.gap) continue;
    if (!std::ranges::count(threads_, tid)) threads_.push_back(tid);
    if (index_ >= threads_.size() || threads_[index_] != tid) continue;
    if (!walker_) walker_.emplace(ground_, tid, builder_, walk_.callers_of(tid));
    walker_->begin(stretch_ = stretch);
    next_branch_ = 0;
    return true;
  }
  return false;
}

// A PLT stub takes another path the first time, which is no difference of the program's.
ComparedRun::Spot ComparedRun::spot_of(const Place& place) {
  using Kind = symbols::ObjectIdentity::Kind;
  if (!place.object || (place.in_plt && !with_libraries_)) return {};
  const auto [file, added] = files_.try_emplace(place.object);
  const symbols::ObjectIdentity& identity = place.object->identity();
  const bool has_file = identity.kind == Kind::kFile || identity.kind == Kind::kVdso;
  if (added && has_file && (with_libraries_ || !is_system_library(place.object))) {
    const BuildId id = place.object->build_id();
    file->second = ground_.places.intern(id.empty() ? identity.path : id.hex());
  }
  return file->second ? Spot{file->second, place.address} : Spot{};
}

void ComparedRun::add_if_compared(const trace::Branch& branch) {
  if (branch.cause != trace::Branch::Cause::kInstruction || !branch.to || !builder_.is_showing())
    return;
  const Walker::Run& run = walker_->run_until(branch);
  const Place& to = *run.target;
  Step step{&run, &to, nullptr, spot_of(*run.last), spot_of(to)};
  if (!step.from_spot.file && !step.to_spot.file) return;
  if (branch.transfer == isa::Transfer::kConditional)
    step.after = &ground_.places.at(stretch_.thread, branch.from + branch.length);
  step.call = walker_->innermost_call();
  step.depth = !step.call ? 0 : with_libraries_ ? step.call->depth : step.call->own_depth;
  step.calls = branch.is_call() || (to.function != run.last->function && to.starts_function);
  if (step.from_spot.file) runs_.insert(&run);
  if (step.calls) ++calls_[&to];
  queue_.push_back(std::move(step));
}

}  // namespace bt::analysis::flow
