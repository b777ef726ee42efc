#pragma once

#include <vector>

#include "formats/perfdata/sample.h"

namespace bt::profile {

// Unknown without a whole.
inline std::optional<double> ratio(u64 part, u64 whole) {
  if (whole == 0) return std::nullopt;
  return static_cast<double>(part) / static_cast<double>(whole);
}

// What was recorded about some executions of a branch. A figure that the hardware did not give
// adds to no count, so that it shows as unknown and not as zero.
struct BranchTally {
  u64 executions = 0;
  u64 predicted = 0;
  u64 mispredicted = 0;
  u64 aborts = 0;
  u64 timed = 0;  // executions with a cycle count
  u64 cycles = 0;
  // For the newest branch of a loop's body.
  u64 removed_loops = 0;
  u64 timed_iterations = 0;
  u64 iteration_cycles = 0;
  // Only a model has these: the executions that it judged, and the conditional branches that were
  // not taken on the straight way to them.
  u64 modelled = 0;
  u64 passed = 0;
  u64 passed_mispredicted = 0;

  static BranchTally of(perfdata::BranchFlags flags, u64 times = 1) {
    return {times,
            times * (flags.predicted() && !flags.mispredicted()),
            times * flags.mispredicted(),
            times * flags.aborted(),
            times * (flags.cycles() != 0),
            times * flags.cycles()};
  }
  static BranchTally of_model(perfdata::BranchFlags flags) {
    BranchTally tally = of(flags);
    tally.modelled = tally.predicted + tally.mispredicted;
    tally.passed = flags.passed();
    tally.passed_mispredicted = flags.passed_mispredicted();
    return tally;
  }
  BranchTally& operator+=(const BranchTally& other);
  bool operator==(const BranchTally&) const = default;

  std::optional<double> predicted_share() const {
    return ratio(predicted, predicted + mispredicted);
  }
  std::optional<double> predicted_share_with_passed() const {
    return ratio(predicted + passed - passed_mispredicted, predicted + mispredicted + passed);
  }
  std::optional<double> mean_cycles() const { return ratio(cycles, timed); }
  std::optional<double> cycles_per_iteration() const {
    return ratio(iteration_cycles, timed_iterations);
  }
};

// A tally for each branch of a history. Most histories occur once, and most of their figures are
// tiny, so they are kept as variable-length numbers, at about a tenth of the size.
class PackedTallies {
 public:
  PackedTallies() = default;
  explicit PackedTallies(std::vector<u8> bytes) : bytes_(std::move(bytes)) {}
  Bytes bytes() const { return bytes_; }

  // `tallies` has the same length at each call, and is left with the sums.
  void add(std::span<BranchTally> tallies);
  void unpack(std::vector<BranchTally>& tallies) const;

 private:
  std::vector<u8> bytes_;
};

}  // namespace bt::profile
