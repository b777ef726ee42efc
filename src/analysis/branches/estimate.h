#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/types.h"

// Figures from sampled branches, with how far off they may be.
//
// The branches of one stack or path go alike, so a count says little of a figure's precision. The
// samples are therefore dealt into batches, and precision is judged by how well the batches agree.
// Sampling by time also sees slow phases of a program more than fast ones. That moves a figure only
// as far as the phases differ in it, so the range has a second part, which no length of recording
// shrinks.
namespace bt::analysis {

// A count, and its parts by batch.
class Seen {
 public:
  struct Part {
    u32 batch;
    u64 count;
  };

  Seen() = default;
  Seen(u32 batch, u64 count);

  u64 total() const { return total_; }
  std::span<const Part> parts() const { return parts_; }
  Seen& operator+=(const Seen& other);
  // No batch goes below 0.
  Seen& operator-=(const Seen& other);
  friend Seen operator+(Seen a, const Seen& b) { return a += b; }

 private:
  u64 total_ = 0;
  std::vector<Part> parts_;  // in order
};

// Where the counts come from.
enum class Evidence : u8 {
  kExact,
  kPaths,         // thousands of branches each, found in software
  kStacks,        // hardware's, or a trace's
  kSkewedStacks,  // they start where time is spent, so nothing bounds their error
};

struct Estimate {
  double value = 0;
  double low = 0;
  std::optional<double> high;
  bool is_weak = false;
  bool is_bound = false;  // the value is too doubtful to show, and `low` stands in for it

  // For a share.
  Estimate of_the_rest() const { return {1 - value, 1 - *high, 1 - low, is_weak}; }
};

inline Estimate exactly(double value) { return {value, value, value}; }

// Of `part` in `part + rest`. Weak if it may be off by more than 10 points. Empty without counts.
std::optional<Estimate> estimate_share(const Seen& part, const Seen& rest, Evidence evidence);
// Of `sum` for each of `count`. Weak if it may be off by more than 15%.
std::optional<Estimate> estimate_mean(const Seen& sum, const Seen& count, Evidence evidence);

// Of a loop. All three count the straight runs between recorded branches.
struct Trips {
  Seen iterations;
  Seen entries;
  Seen exits;
};

std::optional<Estimate> estimate_trips(const Trips& trips, Evidence evidence);

}  // namespace bt::analysis
