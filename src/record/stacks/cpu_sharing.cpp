#include "record/stacks/cpu_sharing.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/text.h"

namespace bt::record {
namespace {

constexpr std::chrono::microseconds kUsualStop{300};
constexpr int kFullSteadinessInPeriods = 4;

}  // namespace

bool may_use_several_cpus(pid_t thread) {
  cpu_set_t allowed;
  return sched_getaffinity(thread, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) > 1;
}

bool set_own_policy(int policy) {
  const sched_param no_priority{};
  return sched_setscheduler(0, policy, &no_priority) == 0;
}

// A thread of its own tries, as it may be stuck.
bool can_return_from_idle() {
  const auto attempt = [] { return set_own_policy(SCHED_IDLE) && set_own_policy(SCHED_OTHER); };
  bool can = false;
  std::thread([&] { can = attempt(); }).join();
  return can;
}

CpuSharing::CpuSharing(std::chrono::nanoseconds period)
    : period_(period),
      has_choice_(sched_getaffinity(0, sizeof allowed_, &allowed_) == 0 &&
                  CPU_COUNT(&allowed_) > 1),
      is_always_idle_(sched_getscheduler(0) == SCHED_IDLE),
      can_turn_idle_(has_choice_ && sched_getscheduler(0) == SCHED_OTHER &&
                     can_return_from_idle()) {}

void CpuSharing::note_sample(pid_t thread, std::optional<u32> cpu, Clock::time_point now) {
  if (!has_choice_) return;
  const Clock::duration gap = now - std::exchange(last_sample_, now);
  steadiness_ = std::min<Clock::duration>(kFullSteadinessInPeriods * period_,
                                          steadiness_ + period_ * 3 / 2 + kUsualStop - gap);
  lone_.note_sample(thread);
  if (thread != lone_.id() || steadiness_.count() < 0) steadiness_ = {};
  if (!lone_.id() || (has_turned_idle_ && steadiness_.count() == 0)) return leave();
  if (thread == lone_.id()) follow(thread, cpu);
}

void CpuSharing::note_event(pid_t thread, bool has_ended) {
  has_ended ? lone_.note_end(thread) : lone_.note_event(thread);
  if (!lone_.id() || has_turned_idle_) leave();
}

void CpuSharing::follow(pid_t thread, std::optional<u32> cpu) {
  if (cpu && cpu == cpu_) return;
  const bool must_turn_idle = !is_always_idle_ && !has_turned_idle_ && may_use_several_cpus(thread);
  if (must_turn_idle && (!can_turn_idle_ || steadiness_ < kFullSteadinessInPeriods * period_)) {
    if (cpu_) leave();
    return;
  }
  if (!cpu) cpu = cpu_of(thread);
  if (!cpu || *cpu >= CPU_SETSIZE || !CPU_ISSET(*cpu, &allowed_)) return leave();
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(*cpu, &only);
  if (cpu != cpu_ && sched_setaffinity(0, sizeof only, &only) != 0) return leave();
  cpu_ = cpu;
  if (must_turn_idle) has_turned_idle_ = set_own_policy(SCHED_IDLE);
}

void CpuSharing::leave() {
  steadiness_ = {};
  stat_ = FileDescriptor();
  if (std::exchange(has_turned_idle_, false)) set_own_policy(SCHED_OTHER);
  if (std::exchange(cpu_, std::nullopt)) sched_setaffinity(0, sizeof allowed_, &allowed_);
}

// proc_pid_stat(5): `processor` is the 37th field after the name, which may hold any character.
std::optional<u32> CpuSharing::cpu_of(pid_t thread) {
  if (!stat_) stat_ = open_regular_file(fmt::format("/proc/{0}/task/{0}/stat", thread));
  char buffer[1024];
  const ssize_t size = pread(stat_.get(), buffer, sizeof buffer, 0);
  std::string_view fields(buffer, std::max<ssize_t>(size, 0));
  fields.remove_prefix(fields.rfind(')') + 1);
  for (int skipped = 0; skipped < 36; ++skipped) take_word(fields);
  return parse_unsigned(take_word(fields));
}

}  // namespace bt::record
