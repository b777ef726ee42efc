#pragma once

#include <absl/container/node_hash_map.h>

#include "trace/slicer.h"

namespace bt::profile {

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
  using VisitInstruction = std::function<void(const Group&, u64 address, u64 count)>;
  // `previous` is all 0 if it is unknown or not wanted.
  using VisitBranch =
      std::function<void(const Group&, trace::Edge edge, trace::Edge previous, u64 count)>;

  explicit TraceCounts(trace::Trace& trace) : trace_(trace) {}

  void add_instructions(const trace::Slice& slice, u32 context);
  void add_branches(const trace::Slice& slice, u32 context, bool with_previous);

  // Whether it is time to drain.
  bool is_large() const;
  // Hands out the counts, and forgets them.
  void drain(const VisitInstruction& instruction, const VisitBranch& branch);

 private:
  template <size_t kWords>
  struct Hash {
    size_t operator()(const std::array<u64, kWords>& key) const {
      constexpr u64 kMix = 0x9e3779b97f4a7c15;
      u64 sum = 0;
      for (const u64 word : key) sum = std::rotl(sum, 23) + word;
      const auto product = static_cast<unsigned __int128>(sum) * kMix;
      return product ^ product >> 64;
    }
  };
  template <size_t kWords>
  using Counts = absl::flat_hash_map<std::array<u64, kWords>, u64, Hash<kWords>>;
  struct Tables {
    Group group;
    Counts<2> runs;   // by start and number of instructions
    Counts<2> edges;  // by source and target
    Counts<4> pairs;  // by those, and the previous edge's

    size_t size() const { return runs.size() + edges.size() + pairs.size(); }
  };

  Tables& tables_of(const trace::Slice& slice, u32 context);

  trace::Trace& trace_;
  absl::node_hash_map<std::tuple<u32, i32, u64, machine::Mode>, Tables> tables_;
  size_t size_ = 0;
};

}  // namespace bt::profile
