#pragma once

#include <map>

#include "profile/collect/locator.h"
#include "replay/trace/slicer.h"

// Finds, in a trace, histories that lead to the code that another run's samples fell in.
//
// Each execution of straight code gets a number that looks random, and those with the lowest are
// kept. So they are an even choice, however rare the code is and whichever thread reads it.
namespace bt::profile {

// An instruction, in either run.
using Spot = std::pair<const symbols::Object*, u64>;

// The code that was sampled. Two runs may map one file as two objects, and one stands for both.
class SampledCode {
 public:
  SampledCode(const process::ObjectTable& objects, const Samples& samples,
              std::span<const Stack> stacks);

  const symbols::Object* common(const symbols::Object* object) const;
  Spot spot_of(const Location& location) const {
    return {common(location.object), location.offset};
  }
  // Of the instructions from `first` to the one at the offset `last`.
  u64 samples_between(const Spot& first, u64 last) const;

 private:
  absl::flat_hash_map<const symbols::Object*, const symbols::Object*> common_;
  std::vector<Spot> samples_;  // in order, one for each
};

struct PickedHistory {
  static constexpr size_t kEdges = 33;  // the oldest only tells where the next one's block starts

  u64 number = 0;
  std::vector<std::pair<u32, perfdata::BranchFlags>> edges;  // newest first
  std::vector<Spot> open_calls;  // where those that it has not returned from will return to
};

class HistoryPicker {
 public:
  // For one thread of the reader.
  HistoryPicker(const SampledCode& code, const trace::Trace& trace, Locator& locator)
      : code_(code), trace_(trace), locator_(locator) {}

  void add(const trace::Slice& slice);
  // Once all threads are done.
  void merge(HistoryPicker& other);

  struct Choice {
    std::vector<const PickedHistory*> histories;  // by number
    size_t even = 0;  // so many are an even choice; the rest favour the rarer ways there
  };
  Choice leading_to(const Spot& spot) const;

 private:
  struct Kept {
    size_t wanted = 0;
    std::vector<PickedHistory> histories;  // a heap

    u64 limit() const {
      return !wanted ? 0 : histories.size() < wanted ? ~u64{0} : histories[0].number;
    }
    void add(PickedHistory history);
  };
  struct Recent {
    u64 start = 0;
    u64 end = 0;
    u64 limit = 0;  // not below the true one
    u32 view = 0;
    Kept* kept = nullptr;
  };

  Spot spot_at(const process::ThreadView& thread, u64 address) const;
  Kept& kept_for(const process::ThreadView& thread, u64 start, u64 end);
  PickedHistory history_before(const trace::Slice& slice, const trace::Branch& branch, u64 number);

  const SampledCode& code_;
  const trace::Trace& trace_;
  Locator& locator_;
  absl::flat_hash_map<std::pair<i32, u64>, u32> views_;
  std::vector<Recent> recent_{1 << 14};
  Kept unwanted_;
  using Run = std::pair<Spot, u64>;  // its start, and the offset of its end
  std::map<Run, Kept> kept_;
  u64 longest_ = 0;
};

}  // namespace bt::profile
