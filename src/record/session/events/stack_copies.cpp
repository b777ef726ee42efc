#include "record/session/events/stack_copies.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "record/session/events/pmu.h"
#include "record/session/target/procfs.h"
#include "replay/unwind/stack_end.h"

namespace bt::record {
namespace {

using perfdata::AttrFlag;
namespace field = perfdata::field;

// A buffer must last until the recorder has been woken and scheduled.
constexpr double kSecondsToLast = 0.016;
constexpr u64 kSmallestRing = 512 << 10;
constexpr u64 kLargestRing = 32 << 20;
constexpr u64 kLargestOfAllRings = 256 << 20;
constexpr u64 kSmallestCopy = 8 << 10;
constexpr u64 kLowestDefaultFrequency = 1000;

// Samples in a second on a busy CPU: for a count of events, a generous estimate.
double highest_rate(const perfdata::Attr& attr) {
  const auto period = static_cast<double>(attr.sample_period);
  if (attr.is(AttrFlag::kFrequency)) return period;
  if (attr.is_clock()) return 1e9 / period;
  const bool is_kernel_s =
      attr.type == perfdata::EventType::kSoftware || attr.type == perfdata::EventType::kTracepoint;
  return (is_kernel_s ? 5e4 : 4e9) / period;
}

// For each CPU: perf_event_open(2), on perf_event_mlock_kb.
u64 lockable_bytes() {
  const u64 cpus = online_cpus().size();
  const u64 plenty = std::clamp<u64>(kLargestOfAllRings / cpus, 4 << 20, kLargestRing);
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (TaskStatus(getpid()).has_bit("CapEff", CAP_IPC_LOCK) || limit.rlim_cur == RLIM_INFINITY ||
      kernel_setting("perf_event_paranoid").value_or(2) < 0)
    return plenty;
  const u64 allowed =
      kernel_setting("perf_event_mlock_kb").value_or(516) * 1024 + limit.rlim_cur / cpus;
  return std::clamp<u64>(allowed - std::min<u64>(allowed, sysconf(_SC_PAGESIZE)), kSmallestRing,
                         plenty);
}

double bytes_to_last(std::span<const Event> events, u64 copy_size) {
  double rate = 0;
  for (const Event& event : events)
    if (event.attr.samples(field::kCallchain) && event.attr.sample_period)
      rate += highest_rate(event.attr);
  return std::max(1.0, rate * kSecondsToLast * static_cast<double>(copy_size));
}

u64 ring_size_for(std::span<const Event> events, u64 copy_size) {
  const double ample =
      std::clamp<double>(2 * bytes_to_last(events, copy_size), kSmallestRing, kLargestRing);
  return std::min(std::bit_ceil(static_cast<u64>(ample)), std::bit_floor(lockable_bytes()));
}

bool is_to_be_unwound(const Event& event) {
  const perfdata::Attr& attr = event.attr;
  return attr.samples(field::kCallchain) && !attr.is(AttrFlag::kExcludeCallchainUser) &&
         !attr.is_branch_trace();
}

}  // namespace

CopyPlan ask_for_stack_copies(std::span<Event> events, const RecordOptions& options) {
  const SamplingOptions& sampling = options.sampling;
  const u64 page = sysconf(_SC_PAGESIZE);
  if (sampling.call_graph == CallGraph::kDwarf)
    return {.ring_pages = ring_size_for(events, sampling.stack_size) / page};
  const auto first = std::ranges::find_if(events, is_to_be_unwound);
  if (sampling.call_graph != CallGraph::kUnwound || first == events.end()) return {};
  u64 size = sampling.unwound_size.value_or(unwind::kLargestUnwoundCopy);
  const u64 ring = options.ring_pages ? *options.ring_pages * page : ring_size_for(events, size);
  const auto share_held = [&] { return static_cast<double>(ring) / bytes_to_last(events, size); };

  const auto has_default_rate = [&](const Event& event) {
    return is_to_be_unwound(event) && !sampling.frequency && !event.has_own_rate &&
           event.attr.is(AttrFlag::kFrequency) &&
           event.attr.sample_period > kLowestDefaultFrequency;
  };
  u64 lowered = 0;
  while (share_held() < 1 && std::ranges::any_of(events, has_default_rate))
    for (Event& event : events)
      if (has_default_rate(event))
        lowered = event.attr.sample_period =
            std::max(kLowestDefaultFrequency, event.attr.sample_period / 2);
  if (lowered && !options.output.quiet) {
    options.output.diagnostics->note(
        "taking {} samples a second, as more stacks would not fit the buffers; {} allows more",
        lowered, options.ring_pages ? "a larger -m" : "a higher `ulimit -l`");
  }
  if (!sampling.unwound_size && share_held() < 1) {
    const auto fitting = static_cast<u64>(share_held() * static_cast<double>(size));
    size = std::min(std::max(fitting / 1024 * 1024, kSmallestCopy), ring / 4);
  }

  const KeptOfCopy kept{first->attr.sample_regs_user, first->attr.sample_stack_user};
  for (Event& event : events) {
    set_flag(event.attr, OpenFlag::kWatermark);
    event.attr.wakeup_events = std::min<u64>(ring / 4, 2 << 20);
    if (!is_to_be_unwound(event)) continue;
    event.attr.sample_type |= field::kRegsUser | field::kStackUser;
    event.attr.sample_regs_user |= registers_for_unwinding();
    event.attr.sample_stack_user = size;
  }
  return {static_cast<u32>(size), ring / page, kept};
}

perfdata::Attr after_unwinding(perfdata::Attr opened, const KeptOfCopy& kept) {
  set_flag(opened, OpenFlag::kWatermark, false);
  opened.wakeup_events = 0;
  if (!opened.has_copied_stack()) return opened;
  opened.sample_regs_user = kept.registers;
  if (!kept.registers) opened.sample_type &= ~field::kRegsUser;
  if (!kept.stack) opened.sample_type &= ~field::kStackUser;
  return opened;
}

}  // namespace bt::record
