#include "record/stat/stat.h"

#include <poll.h>

#include <chrono>

#include "base/text.h"
#include "record/session/target/procfs.h"
#include "record/software.h"
#include "record/starting_state.h"
#include "record/stat/counters.h"

namespace bt::record {
namespace {

using Source = Counted::Source;
using Role = Counted::Role;
using perfdata::AttrFlag;
using perfdata::EventType;

constexpr const char* kDefaultEvents =
    "context-switches,cpu-migrations,page-faults,task-clock,branch-misses,branches,cpu-cycles,"
    "instructions";

enum class ToolTime : u8 { kNone, kElapsed, kUser, kSystem };

// One of these says where its count comes from.
struct Planned {
  std::optional<Event> event;
  u64 Counts::*count = nullptr;
  ToolTime time = ToolTime::kNone;
};

// An event that the kernel does not know.
struct OwnEvent {
  std::string_view name;
  u64 Counts::*count = nullptr;
  ToolTime time = ToolTime::kNone;
};

constexpr OwnEvent kOwnEvents[] = {
    {"taken-branches", &Counts::taken},       {"conditional-branches", &Counts::conditional},
    {"indirect-branches", &Counts::indirect}, {"duration_time", nullptr, ToolTime::kElapsed},
    {"user_time", nullptr, ToolTime::kUser},  {"system_time", nullptr, ToolTime::kSystem}};

Role role_of(const Event& event) {
  if (event.attr.is_clock()) return Role::kClock;
  if (event.is_hardware(PERF_COUNT_HW_CPU_CYCLES)) return Role::kCycles;
  if (event.is_hardware(PERF_COUNT_HW_INSTRUCTIONS)) return Role::kInstructions;
  if (event.is_hardware(PERF_COUNT_HW_BRANCH_INSTRUCTIONS)) return Role::kBranches;
  if (event.is_hardware(PERF_COUNT_HW_BRANCH_MISSES)) return Role::kMisses;
  if (event.attr.type != EventType::kSoftware) return Role::kOther;
  const u64 config = event.attr.config;
  return config == PERF_COUNT_SW_CONTEXT_SWITCHES ? Role::kSwitches
         : config == PERF_COUNT_SW_CPU_MIGRATIONS ? Role::kMigrations
         : config == PERF_COUNT_SW_PAGE_FAULTS    ? Role::kFaults
                                                  : Role::kOther;
}

u64 Counts::*count_in_place_of(const Event& event) {
  if (event.attr.is(AttrFlag::kExcludeUser)) return nullptr;
  const Role role = role_of(event);
  return role == Role::kInstructions ? &Counts::instructions
         : role == Role::kBranches   ? &Counts::branches
         : role == Role::kMisses     ? &Counts::misses
                                     : nullptr;
}

class Stat {
 public:
  Stat(const StatOptions& options, Diagnostics& diagnostics)
      : options_(options), diagnostics_(diagnostics) {
    if (options.events.empty()) add_events(kDefaultEvents);
    for (const std::string& list : options.events) add_events(list);
    choose_sources();
  }

  StatResult run() && {
    const StartingState state;
    if (result_.was_translated) fix_addresses();
    for (u64 left = options_.runs; run_once() && --left > 0;) state.restore();
    for (Counted& counted : result_.events)
      if (counted.source <= Source::kKernelWhileTranslated && counted.running == 0)
        counted.source = Source::kNotCounted;
    return std::move(result_);
  }

 private:
  void add_events(std::string_view list) {
    std::string others;
    const auto add_others = [&] {
      if (others.empty()) return;
      for (Event& event : parse_events(std::array{std::exchange(others, "")})) {
        result_.events.push_back(
            {event.name, Source::kKernel, role_of(event), event.attr.is_clock() ? "msec" : ""});
        plan_.push_back({std::move(event)});
      }
    };
    if (split(list, ",").empty()) fail("-e: the list is empty");
    for (const std::string_view word : split(list, ",")) {
      const std::string_view name = word.substr(0, word.size() - (word.ends_with(":u") ? 2 : 0));
      const auto* own = std::ranges::find(kOwnEvents, name, &OwnEvent::name);
      if (own == std::end(kOwnEvents)) {
        append_item(others, word, ",");
        continue;
      }
      add_others();
      result_.events.push_back({.name = std::string(name), .unit = own->count ? "" : "ns"});
      plan_.push_back({std::nullopt, own->count, own->time});
    }
    add_others();
  }

  void choose_sources() {
    const bool can_translate = options_.target.observes_whole_processes();
    bool& translates = result_.was_translated;
    translates = options_.exact;
    for (size_t i = 0; i < plan_.size(); ++i) {
      std::optional<Event>& event = plan_[i].event;
      translates |= plan_[i].count != nullptr;
      if (!event) continue;
      if (!is_countable(*event, options_.target, options_.verbose)) {
        result_.events[i].source = Source::kNotSupported;
        translates |= can_translate && !options_.events.empty() && count_in_place_of(*event);
      }
      result_.events[i].name = event->name;
    }
    if (translates && !can_translate)
      fail("counting in software follows whole processes, so it cannot go with -t, -a or -C");
    for (size_t i = 0; i < plan_.size(); ++i) {
      if (translates) plan_under_translator(plan_[i], result_.events[i]);
      if (result_.events[i].source >= Source::kExact) plan_[i].event.reset();
    }
  }

  // The PMU would count the translator's code.
  static void plan_under_translator(Planned& planned, Counted& counted) {
    if (planned.event) planned.count = count_in_place_of(*planned.event);
    if (planned.event && planned.count) counted.name = planned.event->attr.default_name();
    if (planned.count) {
      counted.name = counted.name.substr(0, counted.name.find(':')) + ":u";
      counted.source = planned.count == &Counts::misses ? Source::kModelled : Source::kExact;
    } else if (counted.source == Source::kKernel) {
      const bool is_hardware = planned.event && planned.event->attr.type != EventType::kSoftware &&
                               planned.event->attr.type != EventType::kTracepoint;
      counted.source = is_hardware ? Source::kNotCounted : Source::kKernelWhileTranslated;
    }
  }

  static bool has_ended(Target& target) {
    if (target.workload()) return target.workload()->has_ended();
    const auto has_gone = [](pid_t task) {
      const TaskStatus status(task);
      return !status.exists() || status.is_zombie();
    };
    return target.options().attaches() && std::ranges::all_of(target.threads(), has_gone);
  }

  static void wait_for_end(Target& target) {
    constexpr int kMilliseconds = 50;
    while (!has_ended(target) && !target.signals().end_signal()) {
      pollfd arrival{target.signals().fd(), POLLIN, 0};
      poll(&arrival, 1, target.workload() ? -1 : kMilliseconds);
      target.signals().read();
    }
  }

  // False if it was interrupted.
  bool run_once() {
    Target target(options_.target, {.diagnostics = &diagnostics_});
    std::vector<std::optional<Counter>> counters(plan_.size());
    for (size_t i = 0; i < plan_.size(); ++i)
      if (const std::optional<Event>& event = plan_[i].event) counters[i].emplace(*event, target);
    const auto start = std::chrono::steady_clock::now();
    Counts counts;
    if (result_.was_translated) {
      try {
        counts =
            count_in_software(target, std::ranges::count(plan_, &Counts::misses, &Planned::count));
      } catch (const Error&) {
        target.finish();
        throw;
      }
    } else {
      target.start();
      wait_for_end(target);
    }
    const auto elapsed = static_cast<u64>(
        std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count());
    target.measure_cpu_time();
    const perfdata::CpuTime time = target.cpu_time().value_or(perfdata::CpuTime());

    for (size_t i = 0; i < plan_.size(); ++i) {
      const u64 times[] = {0, elapsed, time.user, time.system};
      const u64 own =
          plan_[i].count ? counts.*plan_[i].count : times[static_cast<size_t>(plan_[i].time)];
      Counted& counted = result_.events[i];
      if (counted.source >= Source::kNotSupported) continue;
      const std::optional<Counter>& counter = counters[i];
      const Counter::Reading reading =
          counter ? counter->read() : Counter::Reading{static_cast<double>(own), elapsed, elapsed};
      counted.values.push_back(reading.count / (counted.role == Role::kClock ? 1e6 : 1));
      counted.enabled += reading.enabled;
      counted.running += reading.running;
    }
    result_.elapsed.push_back(static_cast<double>(elapsed) / 1e9);
    if (options_.target.observes_command()) result_.cpu_time = time;
    result_.status = target.finish();
    return !target.signals().end_signal();
  }

  const StatOptions& options_;
  Diagnostics& diagnostics_;
  std::vector<Planned> plan_;  // beside the result's events
  StatResult result_;
};

}  // namespace

StatResult run_stat(const StatOptions& options, Diagnostics& diagnostics) {
  return Stat(options, diagnostics).run();
}

}  // namespace bt::record
