#include "record/stat/counters.h"

#include <unistd.h>

#include "record/session/events/pmu.h"
#include "record/session/kernel/event_open.h"

namespace bt::record {
namespace {

std::vector<int> counted_cpus(const Event& event, const TargetOptions& target) {
  if (!target.is_cpu_wide() && target.cpus.empty()) return {-1};
  std::vector<int> cpus = target.cpus.empty() ? online_cpus() : target.cpus;
  if (!event.cpus.empty())
    std::erase_if(cpus, [&](int cpu) { return !std::ranges::binary_search(event.cpus, cpu); });
  return cpus;
}

}  // namespace

bool is_countable(Event& event, const TargetOptions& target, bool verbose) {
  const std::vector<int> cpus = counted_cpus(event, target);
  Event trial = event;
  set_flag(trial.attr, OpenFlag::kDisabled);
  try {
    if (cpus.empty() || !negotiate_event(trial, target.is_cpu_wide() ? -1 : 0, cpus[0], verbose))
      return false;
  } catch (const NoHardware&) {
    return false;
  }
  event = std::move(trial);
  return true;
}

Counter::Counter(Event event, const Target& target) {
  const TargetOptions& options = target.options();
  set_flag(event.attr, OpenFlag::kDisabled, options.observes_command());
  set_flag(event.attr, OpenFlag::kEnableOnExec, options.observes_command());
  set_flag(event.attr, perfdata::AttrFlag::kInherit,
           options.follows_children() && !options.is_cpu_wide());
  event.attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  for (const int cpu : counted_cpus(event, options)) {
    for (const pid_t thread : target.threads()) {
      FileDescriptor fd = open_event(event.attr, thread, cpu);
      if (!fd && errno != ESRCH) explain_refusal(event, thread, errno);
      if (fd) opened_.push_back(std::move(fd));
    }
  }
}

Counter::Reading Counter::read() const {
  Reading sum;
  for (const FileDescriptor& fd : opened_) {
    struct {
      u64 count, enabled, running;
    } values{};
    if (::read(fd.get(), &values, sizeof values) != sizeof values) fail_errno("reading a counter");
    sum.count += static_cast<double>(values.count);
    sum.enabled += values.enabled;
    sum.running += values.running;
  }
  if (sum.running) sum.count *= static_cast<double>(sum.enabled) / static_cast<double>(sum.running);
  return sum;
}

}  // namespace bt::record
