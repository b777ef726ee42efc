#include "record/x86/branch_stacks/path_schedule.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "record/session/kernel/event_open.h"

namespace bt::record {
namespace {

constexpr double kShareAt1000Hz = 0.07;
constexpr double kLargestShare = 0.5;
// Each path needs a sample to ride on.
constexpr double kSamplesBetweenPaths = 2;
// What the recorder cannot see of a stop: the interrupt, and waking two idle CPUs of a VM.
constexpr double kUnseenNanoseconds = 200'000;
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

ThreadTimer::ThreadTimer(pid_t thread, u64 period_ns) {
  Event clock{"task-clock:u"};
  clock.attr.type = perfdata::EventType::kSoftware;
  clock.attr.config = PERF_COUNT_SW_TASK_CLOCK;
  clock.attr.sample_period = period_ns;
  set_flag(clock.attr, OpenFlag::kDisabled);
  set_flag(clock.attr, perfdata::AttrFlag::kExcludeKernel);
  set_flag(clock.attr, perfdata::AttrFlag::kExcludeHypervisor);
  event_ = open_event(clock.attr, thread, -1);
  const f_owner_ex owner{F_OWNER_TID, thread};
  const bool ready = event_ && fcntl(event_.get(), F_SETOWN_EX, &owner) == 0 &&
                     fcntl(event_.get(), F_SETSIG, SIGSTOP) == 0 &&
                     fcntl(event_.get(), F_SETFL, O_ASYNC) == 0;
  if (!ready && errno != ESRCH) explain_refusal(clock, thread, errno);
  if (!ready) event_ = FileDescriptor();
}

void ThreadTimer::set_running(bool running) const {
  if (event_) ioctl(event_.get(), running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void ThreadTimer::set_interval(u64 period_ns) const {
  if (event_) ioctl(event_.get(), PERF_EVENT_IOC_PERIOD, &period_ns);
}

bool ThreadTimer::has_sent(const siginfo_t& info) {
  return info.si_signo == SIGSTOP && info.si_code == POLL_IN;
}

}  // namespace bt::record
