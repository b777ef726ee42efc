#include <algorithm>

#include "analysis/flow/flow.h"
#include "base/error.h"

namespace bt::analysis::flow {
namespace {

using Kind = symbols::ObjectIdentity::Kind;

// What stays the same from run to run. Empty for code that is not compared.
struct Spot {
  const std::string* file = nullptr;
  u64 address = 0;

  bool operator==(const Spot&) const = default;
};

struct Step {
  trace::Branch branch;
  const Place* from = nullptr;
  const Place* to = nullptr;
  Spot from_spot;
  Spot to_spot;
};

bool is_system_library(const symbols::ObjectIdentity& identity) {
  const std::string_view path = identity.path;
  return identity.kind != Kind::kFile ||
         ((path.starts_with("/lib") || path.starts_with("/usr/lib")) &&
          base_name(path).find(".so") != path.npos);
}

}  // namespace

// One thread of one trace, a compared branch at a time.
class Diff::Run {
 public:
  Run(Diff& diff, trace::Trace& trace, std::vector<i32>& threads, size_t index)
      : diff_(diff),
        trace_(trace),
        threads_(threads),
        index_(index),
        walker_(trace, diff.places_, tree_, diff.options_) {
    trace.rewind();
  }

  // The walker stays just before the branch that is returned.
  std::optional<Step> next() {
    for (;; pending_ = nullptr) {
      if (pending_) walker_.take(*pending_);
      while (next_branch_ == stretch_.branches.size())
        if (!next_stretch()) return std::nullopt;
      const trace::Branch& branch = stretch_.branches[next_branch_++];
      if (const auto step = compared(branch)) {
        pending_ = &branch;
        return step;
      }
      walker_.take(branch);
    }
  }

  std::vector<Walker::Call> calls() const { return walker_.calls(); }
  const Place& place(u64 address) { return diff_.places_.at(stretch_.thread, address); }

 private:
  bool next_stretch() {
    pending_ = nullptr;
    if (stretch_.gap) {
      fail("the runs cannot be compared past a gap at {:#x}: {}", stretch_.gap->address,
           stretch_.gap->message());
    }
    for (trace::ThreadStretch stretch; trace_.next(stretch);) {
      const i32 tid = stretch.context.tid;
      if (stretch.branches.empty() && !stretch.gap) continue;
      if (!std::ranges::count(threads_, tid)) threads_.push_back(tid);
      if (index_ >= threads_.size() || threads_[index_] != tid) continue;
      walker_.begin(stretch_ = stretch);
      next_branch_ = 0;
      return true;
    }
    return false;
  }

  Spot spot_of(const Place& place) {
    if (!place.object) return {};
    const auto [file, added] = files_.try_emplace(place.object);
    const symbols::ObjectIdentity& identity = place.object->identity();
    const bool has_file = identity.kind == Kind::kFile || identity.kind == Kind::kVdso;
    if (added && has_file && (diff_.with_libraries_ || !is_system_library(identity))) {
      const BuildId id = place.object->build_id();
      file->second = diff_.places_.intern(id.empty() ? identity.path : id.hex());
    }
    return file->second ? Spot{file->second, place.address} : Spot{};
  }

  std::optional<Step> compared(const trace::Branch& branch) {
    if (branch.cause != trace::Branch::Cause::kInstruction || !branch.to || !walker_.is_showing())
      return std::nullopt;
    Step step{branch, &place(branch.from), &place(branch.to)};
    step.from_spot = spot_of(*step.from);
    step.to_spot = spot_of(*step.to);
    return step.from_spot.file || step.to_spot.file ? std::optional(step) : std::nullopt;
  }

  Diff& diff_;
  trace::Trace& trace_;
  std::vector<i32>& threads_;
  size_t index_;
  Tree tree_;
  Walker walker_;
  trace::ThreadStretch stretch_;
  size_t next_branch_ = 0;
  const trace::Branch* pending_ = nullptr;
  absl::flat_hash_map<const symbols::Object*, const std::string*> files_;
};

Diff::Diff(trace::Trace& first, trace::Trace& second, const CodeChoice& code, bool with_libraries,
           Diagnostics& diagnostics)
    : options_{.depth = 0, .code = code}, with_libraries_(with_libraries), places_(options_.code) {
  // Comparing a thread to its end also finds all the others.
  for (size_t index = 0;
       !parting_ && (!index || index < std::min(threads_[0].size(), threads_[1].size())); ++index)
    compare_thread(index, {&first, &second});
  places_.finish(diagnostics);
}

void Diff::compare_thread(size_t index, std::array<trace::Trace*, 2> traces) {
  std::array<Run, 2> runs{Run(*this, *traces[0], threads_[0], index),
                          Run(*this, *traces[1], threads_[1], index)};
  std::array<std::optional<Step>, 2> steps;
  u64 common = 0;
  for (;; ++common) {
    steps = {runs[0].next(), runs[1].next()};
    if (!steps[0] && !steps[1]) {
      common_ += common;
      return;
    }
    if (!steps[0] || !steps[1] || steps[0]->from_spot != steps[1]->from_spot ||
        steps[0]->to_spot != steps[1]->to_spot)
      break;
  }
  common_ = common;
  const bool both = steps[0] && steps[1];
  if (both && steps[0]->to_spot.file != steps[1]->to_spot.file && steps[0]->to_spot.file &&
      steps[1]->to_spot.file &&
      (common == 0 || steps[0]->to->object->short_name() == steps[1]->to->object->short_name())) {
    fail("the runs cannot be compared, as they are of different builds: {} and {}",
         steps[0]->to->object->identity().path, steps[1]->to->object->identity().path);
  }

  // In straight code, the run with the earlier branch took one that the other fell through.
  const bool straight = both && common && steps[0]->from_spot.file &&
                        steps[0]->from_spot.file == steps[1]->from_spot.file &&
                        steps[0]->from_spot != steps[1]->from_spot;
  const size_t leader =
      straight ? steps[1]->from_spot.address < steps[0]->from_spot.address : !steps[0];
  const Step& step = *steps[leader];
  parting_ = Parting{index, runs[leader].calls(), step.from};
  for (const size_t side : {0, 1})
    if (steps[side]) parting_->next[side] = steps[side]->to;
  if (straight)
    parting_->next[1 - leader] = &runs[leader].place(step.branch.from + step.branch.length);
}

}  // namespace bt::analysis::flow
