#include "record/clock_meter.h"

#include <algorithm>
#include <numeric>

#include "record/session/kernel/event_open.h"
#include "record/software.h"

namespace bt::record {
namespace {

constexpr size_t kLeastTrials = 9;

std::vector<double> run_trials(const SamplingOptions& sampling, std::future<void> end) {
  using namespace std::chrono_literals;
  perfdata::Attr timer{.type = perfdata::EventType::kSoftware, .config = PERF_COUNT_SW_CPU_CLOCK};
  apply_sampling({.frequency = sampling.frequency, .period = sampling.period}, timer);
  timer.read_format = 0;
  set_flag(timer, perfdata::AttrFlag::kExcludeKernel);
  const FileDescriptor interrupts = open_event(timer, 0, -1);
  std::vector<double> rates;
  while (end.wait_for(rates.size() < 40 ? 25ms : 200ms) == std::future_status::timeout ||
         rates.size() < kLeastTrials)
    rates.push_back(measure_hertz());
  return rates;
}

}  // namespace

ClockMeter::ClockMeter(const SamplingOptions& sampling) {
  trials_ = std::async(std::launch::async, run_trials, sampling, end_.get_future());
}

// A trial in which the thread lost its CPU says nothing.
u64 ClockMeter::hertz() {
  end_.set_value();
  std::vector<double> rates = trials_.get();
  std::ranges::sort(rates);
  const double usual = rates[rates.size() * 3 / 4];
  std::erase_if(rates, [&](double rate) { return rate < 0.6 * usual; });
  return static_cast<u64>(std::accumulate(rates.begin(), rates.end(), 0.0) / std::ssize(rates));
}

}  // namespace bt::record
