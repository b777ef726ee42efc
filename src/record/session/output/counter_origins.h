#pragma once

#include <map>

#include "formats/perfdata/writer_records.h"

namespace bt::record {

// Samples of an event with :S hold running totals, and a reader takes their differences. For each
// file of a series to stand alone, its totals must start from 0.
class CounterOrigins {
 public:
  // For every record that has been written or dropped.
  void note(const perfdata::Record& record);
  // Later totals count from those noted so far.
  void restart() { origins_ = latest_; }
  void append_adjusted(const perfdata::Record& record, perfdata::ByteWriter& out);

 private:
  using Totals = std::map<i32, std::map<u64, u64>>;  // by thread, if inherited, and id

  Totals latest_;
  Totals origins_;
};

}  // namespace bt::record
