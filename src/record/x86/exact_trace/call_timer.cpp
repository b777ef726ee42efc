#include "record/x86/exact_trace/call_timer.h"

#include <chrono>
#include <thread>

namespace bt::record::exact_trace {
namespace {

// Both clocks at one moment: the closest of a few tries, as the recorder may be preempted.
std::pair<double, double> ticks_and_nanoseconds() {
  std::pair<double, double> best;
  u64 least = UINT64_MAX;
  for (int tries = 0; tries < 5; ++tries) {
    const u64 before = __builtin_ia32_rdtsc();
    const std::chrono::nanoseconds time = std::chrono::steady_clock::now().time_since_epoch();
    const u64 took = __builtin_ia32_rdtsc() - before;
    if (took < least) best = {static_cast<double>(before), static_cast<double>(time.count())};
    least = std::min(least, took);
  }
  return best;
}

double measure_nanoseconds_per_tick() {
  const auto first = ticks_and_nanoseconds();
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  const auto second = ticks_and_nanoseconds();
  return (second.second - first.second) / (second.first - first.first);
}

}  // namespace

void CallTimer::add_ticks(u64 ticks) {
  static const double scale = measure_nanoseconds_per_tick();
  now_ += static_cast<u64>(static_cast<double>(ticks) * scale);
}

void CallTimer::enter(u64 stack_pointer, u64 return_address, bool is_call, u64 branches) {
  calls_.erase(calls_.begin(), calls_.lower_bound(stack_pointer));  // a long jump has left them
  const auto open = calls_.find(stack_pointer);
  if (is_call || open == calls_.end() || open->second.return_address != return_address)
    calls_[stack_pointer] = {return_address, now_, branches};
}

std::optional<u64> CallTimer::arrive(u64 address, u64 stack_pointer) {
  const auto call = calls_.find(stack_pointer - sizeof address);
  if (call == calls_.end() || call->second.return_address != address) return std::nullopt;
  const u64 time = now_ - call->second.start;
  calls_.erase(calls_.begin(), std::next(call));
  return time;
}

std::optional<u64> CallTimer::oldest_start() const {
  return calls_.empty() ? std::nullopt : std::optional(calls_.rbegin()->second.branches);
}

}  // namespace bt::record::exact_trace
