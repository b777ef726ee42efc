#pragma once

#include "analysis/flow/flow.h"

namespace bt::analysis::flow {

// One thread of one trace, as the queue of its branches that --diff compares.
class ComparedRun {
 public:
  // What stays the same from run to run. Empty for code that is not compared.
  struct Spot {
    const std::string* file = nullptr;
    u64 address = 0;

    bool operator==(const Spot&) const = default;
  };
  struct Step {
    const Walker::Run* run;  // the code up to the branch
    const Place* to;
    const Place* after;  // the next instruction, if the branch is conditional
    Spot from_spot;
    Spot to_spot;
    std::shared_ptr<const Walker::Call> call;  // in which it is taken; may be null
    u32 depth;
    bool calls;

    const Place& from() const { return *run->last; }
    bool is_like(const Step& other) const {
      return from_spot == other.from_spot && to_spot == other.to_spot;
    }
  };

  // The thread is the `index`th to start. `threads` are those that are known so far.
  ComparedRun(Ground& ground, TraceWalk& walk, const CodeChoice& code, bool with_libraries,
              std::vector<i32>& threads, size_t index);

  // Null beyond the end. It stays valid until it is popped.
  const Step* peek(size_t index);
  void pop() { queue_.pop_front(); }
  // Where the thread ended for the comparison, if not at its end.
  const std::optional<trace::Gap>& gap() const { return gap_; }

  // Of all steps so far.
  const absl::flat_hash_set<const Walker::Run*>& runs() const { return runs_; }
  const absl::flat_hash_map<const Place*, u64>& calls() const { return calls_; }

 private:
  bool next_stretch();
  Spot spot_of(const Place& place);
  void add_if_compared(const trace::Branch& branch);

  Ground& ground_;
  TraceWalk& walk_;
  const bool with_libraries_;
  std::vector<i32>& threads_;
  const size_t index_;
  Tree tree_;
  TreeBuilder builder_;
  std::optional<Walker> walker_;
  trace::ThreadStretch stretch_;
  size_t next_branch_ = 0;
  std::optional<trace::Gap> gap_;
  std::deque<Step> queue_;
  absl::flat_hash_map<const symbols::Object*, const std::string*> files_;
  absl::flat_hash_set<const Walker::Run*> runs_;
  absl::flat_hash_map<const Place*, u64> calls_;  // by target
};

}  // namespace bt::analysis::flow
