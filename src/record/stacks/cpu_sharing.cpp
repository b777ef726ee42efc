#include "record/stacks/cpu_sharing.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/text.h"

namespace bt::record {
namespace {

constexpr std::chrono::microseconds kUsualStop{300};
constexpr int kFullCreditInPeriods = 4;

bool set_own_policy(int policy) {
  const sched_param no_priority{};
  return sched_setscheduler(0, policy, &no_priority) == 0;
}

// It takes CAP_SYS_NICE or enough RLIMIT_NICE. A thread of its own tries, as it may be stuck.
bool can_return_from_idle() {
  const auto attempt = [] { return set_own_policy(SCHED_IDLE) && set_own_policy(SCHED_OTHER); };
  bool can = false;
  std::thread([&] { can = attempt(); }).join();
  return can;
}

}  // namespace

CpuSharing::CpuSharing(std::chrono::nanoseconds period)
    : period_(period),
      is_possible_(sched_getaffinity(0, sizeof allowed_, &allowed_) == 0 &&
                   CPU_COUNT(&allowed_) > 1 && sched_getscheduler(0) == SCHED_OTHER &&
                   can_return_from_idle()) {}

void CpuSharing::follow(pid_t thread, Clock::time_point now) {
  if (!is_possible_) return;
  const Clock::duration full = kFullCreditInPeriods * period_;
  const Clock::duration gap = now - std::exchange(last_sample_, now);
  credit_ = std::min<Clock::duration>(full, credit_ + period_ * 3 / 2 + kUsualStop - gap);
  if (std::exchange(thread_, thread) != thread || credit_.count() < 0) return leave();
  if (!cpu_ && credit_ < full) return;
  const std::optional<int> cpu = cpu_of_thread();
  if (!cpu || !CPU_ISSET(*cpu, &allowed_)) return leave();
  if (cpu != cpu_) join(*cpu);
}

void CpuSharing::join(int cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(cpu, &only);
  if (sched_setaffinity(0, sizeof only, &only) != 0) return leave();
  if (!std::exchange(cpu_, cpu)) set_own_policy(SCHED_IDLE);
}

void CpuSharing::leave() {
  credit_ = {};
  stat_ = FileDescriptor();
  if (!std::exchange(cpu_, std::nullopt)) return;
  set_own_policy(SCHED_OTHER);
  sched_setaffinity(0, sizeof allowed_, &allowed_);
}

// proc_pid_stat(5): `processor` is the 37th field after the name, which may hold any character.
std::optional<int> CpuSharing::cpu_of_thread() {
  if (!stat_) stat_ = open_regular_file(fmt::format("/proc/{0}/task/{0}/stat", thread_));
  char buffer[1024];
  const ssize_t size = pread(stat_.get(), buffer, sizeof buffer, 0);
  std::string_view fields(buffer, std::max<ssize_t>(size, 0));
  fields.remove_prefix(fields.rfind(')') + 1);
  for (int skipped = 0; skipped < 36; ++skipped) take_word(fields);
  const std::optional<u64> cpu = parse_unsigned(take_word(fields));
  return cpu && *cpu < CPU_SETSIZE ? std::optional(static_cast<int>(*cpu)) : std::nullopt;
}

}  // namespace bt::record
