#include "record/stacks/sample_forecast.h"

#include <algorithm>

namespace bt::record {
namespace {

// The lead is about what it takes a timer to wake an idle CPU of a virtual machine.
constexpr std::chrono::microseconds kLead{80};
constexpr std::chrono::microseconds kPatience{80};

// A sample is skipped when the timer finds the thread in the kernel, so some misses are normal.
constexpr int kCostOfMiss = 3;
constexpr int kMostCredit = 12;

}  // namespace

void SampleForecast::note_resumption(Clock::time_point now) {
  expected_ = Window{now + period_ - kLead, now + period_ + kPatience};
}

void SampleForecast::note_report(Clock::time_point now) {
  if (!expected_) return;
  const bool came_true = expected_->start <= now && now <= expected_->end;
  credit_ = std::clamp(credit_ + (came_true ? 1 : -kCostOfMiss), -kCostOfMiss, kMostCredit);
  expected_.reset();
}

}  // namespace bt::record
