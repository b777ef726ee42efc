#include "record/x86/branch_stacks/path_schedule.h"

#include <algorithm>
#include <utility>

namespace bt::record {
namespace {

constexpr double kShareAt1000Hz = 0.07;
constexpr double kLargestShare = 0.5;
// Each path needs a sample to ride on.
constexpr double kSamplesBetweenPaths = 2;
// What the recorder cannot see of a stop: the interrupt, and waking it and the thread.
constexpr double kUnseenNanoseconds = 60'000;
constexpr double kUsualStop = 200'000;
constexpr double kStopsInMean = 64;
// One thread makes all paths. Above this share of its time, the others would wait in line.
constexpr double kMostLoad = 0.4;

double nanoseconds_of(PathSchedule::Clock::duration time) {
  return std::chrono::duration<double, std::nano>(time).count();
}

}  // namespace

PathSchedule::PathSchedule(std::chrono::nanoseconds sample_period, u64 length)
    : length_(length),
      shortest_interval_(kSamplesBetweenPaths * nanoseconds_of(sample_period)),
      share_(std::min(kLargestShare, kShareAt1000Hz * 1e6 / nanoseconds_of(sample_period))),
      mean_stop_(kUsualStop),
      mean_gap_(kUsualStop / share_) {}

u64 PathSchedule::next_interval() {
  const double mean =
      crowding_ * std::max(shortest_interval_, (mean_stop_ + kUnseenNanoseconds) / share_);
  return static_cast<u64>(mean * random_between(0.5, 1.5));
}

u64 PathSchedule::first_interval() {
  return static_cast<u64>(static_cast<double>(next_interval()) * random_between(0.05, 1));
}

u64 PathSchedule::next_length() {
  return static_cast<u64>(static_cast<double>(length_) * random_between(0.6, 1.4));
}

// The recorder may have been preempted, so no one stop or gap counts for much.
void PathSchedule::note_stop(Clock::time_point start, Clock::time_point end) {
  stops_in_mean_ = std::min(stops_in_mean_ + 1, kStopsInMean);
  const auto update = [&](double& mean, Clock::duration time) {
    mean += (std::min(nanoseconds_of(time), 4 * mean) - mean) / stops_in_mean_;
  };
  update(mean_stop_, end - start);
  update(mean_gap_, start - std::exchange(last_start_, start));
  const bool is_crowded = mean_stop_ > std::max(kMostLoad, share_) * mean_gap_;
  crowding_ = std::max(1.0, crowding_ * (is_crowded ? 1.01 : 0.99));
}

}  // namespace bt::record
