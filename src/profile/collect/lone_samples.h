#pragma once

#include "base/prefetch.h"
#include "profile/profile.h"

namespace bt::profile {

// One thread's samples that have neither a call chain nor a history. They repeat so often that the
// threads would keep taking the same rows of a shared table from each other.
class LoneSamples {
 public:
  // It is counted a few calls later, when its row has been fetched.
  void add(u32 context, u32 location, const Weight& weight) {
    if (location >= firsts_.size()) firsts_.resize(location + 1);
    prefetch(&firsts_[location]);
    count(std::exchange(waiting_[next_++ % waiting_.size()], {context, location, weight}));
  }

  void merge(LoneSamples other) {
    if (other.firsts_.size() > firsts_.size()) std::swap(*this, other);
    other.for_each(
        [&](u32 context, u32 location, Weight weight) { add(context, location, weight); });
  }

  // Calls `visit(context, location, weight)` once for each pair.
  template <class Visit>
  void for_each(const Visit& visit) {
    for (Row& row : waiting_) count(std::exchange(row, {}));
    for (const Row& row : firsts_)
      if (row.context != kNone) visit(row.context, row.location, row.weight);
    for (const auto& [key, weight] : others_) visit(key.first, key.second, weight);
  }

 private:
  static constexpr u32 kNone = UINT32_MAX;

  struct Row {
    u32 context = kNone;
    u32 location = 0;
    Weight weight;
  };

  void count(const Row& row) {
    if (row.context == kNone) return;
    Row& first = firsts_[row.location];
    if (first.context == kNone)
      first = row;
    else
      (first.context == row.context ? first.weight : others_[{row.context, row.location}]) +=
          row.weight;
  }

  std::vector<Row> firsts_;  // by location: most are met in one context only
  absl::flat_hash_map<std::pair<u32, u32>, Weight> others_;
  std::array<Row, 8> waiting_;
  size_t next_ = 0;
};

}  // namespace bt::profile
