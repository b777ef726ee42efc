#pragma once

#include <absl/container/node_hash_map.h>

#include <array>
#include <bit>
#include <vector>

#include "base/types.h"
#include "profile/needs.h"
#include "replay/trace/slicer.h"

namespace bt::profile {

// Counts keys of a few words. It is probed for each branch of a trace, where a general hash table
// takes three times as long.
template <size_t kWords>
class WordCounts {
 public:
  using Key = std::array<u64, kWords>;

  [[gnu::always_inline]] void add(const Key& key, u64 times = 1) {
    if (2 * size_ >= entries_.size()) [[unlikely]]
      grow();
    Entry& entry = slot_of(key);
    if (std::exchange(entry.count, entry.count + times)) [[likely]]
      return;
    entry.key = key;
    ++size_;
  }

  size_t size() const { return size_; }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Entry& entry : entries_)
      if (entry.count) visit(entry.key, entry.count);
  }

 private:
  struct Entry {
    Key key;
    u64 count;
  };

  [[gnu::always_inline]] Entry& slot_of(const Key& key) {
    u64 hash = 0;
#pragma GCC unroll 4
    for (const u64 word : key) hash = (std::rotl(hash, 32) ^ word) * 0x9e3779b97f4a7c15;
    for (size_t at = hash >> shift_;; at = (at + 1) & ~u64{0} >> shift_) {
      Entry& entry = entries_[at];
      u64 difference = 0;
#pragma GCC unroll 4
      for (size_t i = 0; i < kWords; ++i) difference |= entry.key[i] ^ key[i];
      if (!difference || !entry.count) return entry;
    }
  }

  [[gnu::noinline]] void grow() {
    std::vector<Entry> old(std::max<size_t>(4 * entries_.size(), 16));
    old.swap(entries_);
    shift_ = std::countl_zero(entries_.size() - 1);
    for (const Entry& entry : old)
      if (entry.count) slot_of(entry.key) = entry;
  }

  std::vector<Entry> entries_;
  size_t size_ = 0;
  int shift_ = 0;
};

// What cannot be counted from a trace that is folded.
inline constexpr Needs kNeedsOfOrder =
    need::kHistories | need::kRanges | need::kMisses | need::kPasses;

// One thread's counts of what ran in slices of a trace, by run-time address. A slice's branches
// cost one probe each; addresses get their meaning later, once for each distinct one.
class TraceCounts {
 public:
  // Slices whose addresses mean the same, and that the profile does not tell apart.
  struct Group {
    u32 context;  // the profile's
    process::ThreadView thread;
    trace::Context moment;
  };
  struct Visitor {
    std::function<void(const Group&, u64 address, u64 count)> instruction;
    // `previous` is all 0 if it is unknown or not wanted.
    std::function<void(const Group&, trace::Edge edge, trace::Edge previous, u64 count)> branch;
    std::function<void(const Group&, u64 start, u64 end, bool ends_in_branch, u64 count)> run;
    std::function<void(const Group&, trace::Edge edge, bool is_taken, u64 count)> miss;
    std::function<void(const Group&, trace::Edge edge, u64 count)> pass;
  };

  explicit TraceCounts(trace::Trace& trace) : trace_(trace) {}

  // These return how many they counted. Only they take repeats, and then not `with_previous`.
  u64 add_instructions(const trace::Slice& slice, u32 context);
  u64 add_branches(const trace::Slice& slice, u32 context, bool with_previous);
  void add_runs(const trace::Slice& slice, u32 context);
  // The same as add_branches() with the previous edges, and add_runs().
  u64 add_pairs_and_runs(const trace::Slice& slice, u32 context);
  void add_misses(const trace::Slice& slice, u32 context);
  void add_passes(const trace::Slice& slice, u32 context);

  // Whether it is time to drain.
  bool is_large() const;
  // Hands out the counts, and forgets them.
  void drain(const Visitor& visit);

 private:
  struct Tables {
    Group group;
    WordCounts<2> instructions;     // by the first one and their number
    WordCounts<2> runs;             // by start, and twice the size plus whether a branch ends it
    WordCounts<2> edges;            // by source and target
    WordCounts<4> pairs;            // by those, and the previous edge's
    WordCounts<4> pairs_with_runs;  // the same, and each stands for the run between its edges
    WordCounts<2> taken_misses;     // as edges
    WordCounts<2> passed_misses;    // as a trace::PassedMiss
    WordCounts<2> passes;           // by the start of straight code, and their number in it

    size_t size() const {
      return instructions.size() + runs.size() + edges.size() + pairs.size() +
             pairs_with_runs.size() + taken_misses.size() + passed_misses.size() + passes.size();
    }
  };

  Tables& tables_of(const trace::Slice& slice, u32 context);
  void add_last_run(WordCounts<2>& runs, const trace::Slice& slice);

  trace::Trace& trace_;
  absl::node_hash_map<std::tuple<u32, i32, u64, isa::Mode>, Tables> tables_;
  size_t size_ = 0;
};

}  // namespace bt::profile
