#pragma once

#include <map>

#include "formats/perfdata/record.h"

namespace bt::perfdata {

// Follows THROTTLE and UNTHROTTLE records, between which the kernel takes no samples.
class Throttling {
 public:
  // Ignores other records.
  void apply(const Record& record);

  u64 count() const { return count_; }
  // An estimate: the pauses times the rate that was asked for, and at least one for each.
  u64 missed_samples() const { return count_ + static_cast<u64>(missed_); }

 private:
  std::map<u64, u64> since_;  // by stream
  u64 count_ = 0;
  double missed_ = 0;  // beyond one for each
};

}  // namespace bt::perfdata
