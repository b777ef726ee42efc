#pragma once

#include <future>
#include <vector>

#include "record/session/events/sampling.h"

namespace bt::record {

// Finds how many cycles a second of sampled time stands for. A shared host's clock wanders, and in
// a virtual machine the timer's interrupts take a tenth of the time. So a thread times known code
// now and then while the program runs, under a timer like the program's.
class ClockMeter {
 public:
  explicit ClockMeter(const SamplingOptions& sampling);

  // Ends the trials.
  u64 hertz();

 private:
  std::future<std::vector<double>> trials_;
  std::promise<void> end_;  // the last member, so that an exception ends the trials too
};

}  // namespace bt::record
