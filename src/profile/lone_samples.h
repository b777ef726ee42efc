#pragma once

#include "profile/profile.h"

namespace bt::profile {

// One thread's samples that have neither a call chain nor a history. They repeat so often that the
// threads would keep taking the same rows of a shared table from each other.
class LoneSamples {
 public:
  void add(u32 context, u32 location, const Weight& weight) {
    if (location >= firsts_.size()) firsts_.resize(location + 1);
    First& first = firsts_[location];
    if (first.context == kNone) first.context = context;
    (first.context == context ? first.weight : others_[{context, location}]) += weight;
  }

  void merge(LoneSamples other) {
    if (other.firsts_.size() > firsts_.size()) std::swap(*this, other);
    other.for_each(
        [&](u32 context, u32 location, Weight weight) { add(context, location, weight); });
  }

  // Calls `visit(context, location, weight)` once for each pair.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (u32 location = 0; location < firsts_.size(); ++location)
      if (const First& first = firsts_[location]; first.context != kNone)
        visit(first.context, location, first.weight);
    for (const auto& [key, weight] : others_) visit(key.first, key.second, weight);
  }

 private:
  static constexpr u32 kNone = UINT32_MAX;

  // Most locations are met in one context only.
  struct First {
    u32 context = kNone;
    Weight weight;
  };

  std::vector<First> firsts_;  // by location
  absl::flat_hash_map<std::pair<u32, u32>, Weight> others_;
};

}  // namespace bt::profile
