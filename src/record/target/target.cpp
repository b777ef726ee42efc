#include "record/target/target.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <chrono>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "record/output/build_id_cache.h"
#include "record/target/procfs.h"

namespace bt::record {
namespace {

constexpr size_t kLongestTaskName = 15;
constexpr std::chrono::seconds kTimeToShutDown{2};

std::optional<Workload> make_workload(const TargetOptions& options, const OutputOptions& output) {
  for (const auto* tasks : {&options.processes, &options.threads})
    for (const pid_t task : *tasks)
      if (!TaskStatus(task).exists()) fail("there is no process or thread {}", task);
  if (options.command.empty()) return std::nullopt;
  return std::make_optional<Workload>(options.command, output.is_standard_output());
}

// There is a file descriptor for each event, thread and CPU.
void raise_file_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// The path may by now name another file. /proc/PID/maps then marks it "(deleted)", and only the
// link in map_files, which needs privileges, still leads to the mapped one.
BuildId build_id_of_mapping(pid_t thread, const perfdata::MappingToWrite& mapping) {
  if (!mapping.inode) return {};
  const BuildId id = build_id_of_file(fmt::format("/proc/{}/map_files/{:x}-{:x}", thread,
                                                  mapping.start, mapping.start + mapping.size));
  return id.empty() ? build_id_of_file(fmt::format("/proc/{}/root{}", thread, mapping.path)) : id;
}

}  // namespace

Target::Target(TargetOptions options, const OutputOptions& output)
    : options_(std::move(options)), workload_(make_workload(options_, output)) {
  raise_file_limit();
}

std::vector<pid_t> Target::threads() const {
  if (options_.is_cpu_wide()) return {-1};
  if (options_.observes_command()) return {workload_->pid()};
  std::set<pid_t> threads(options_.threads.begin(), options_.threads.end());
  for (const pid_t process : options_.processes)
    for (const pid_t thread : threads_of(process)) threads.insert(thread);
  return {threads.begin(), threads.end()};
}

void Target::describe(perfdata::RecordBuilder& records, u64 event_id,
                      bool with_data_mappings) const {
  const auto origin = [&](pid_t process, pid_t thread) {
    return perfdata::RecordOrigin{static_cast<u32>(process), static_cast<u32>(thread), 0, event_id};
  };
  if (options_.observes_command()) {
    const pid_t pid = workload_->pid();
    const std::string_view name = base_name(workload_->program()).substr(0, kLongestTaskName);
    return records.comm(origin(pid, pid), name, false);
  }
  std::map<pid_t, std::set<pid_t>> processes;
  if (options_.is_cpu_wide()) {
    for (const pid_t process : all_processes())
      for (const pid_t thread : threads_of(process)) processes[process].insert(thread);
  } else {
    for (const pid_t thread : threads())
      if (const pid_t process = TaskStatus(thread).process())
        processes[process].insert({process, thread});
  }
  for (const auto& [process, members] : processes) {
    for (const pid_t thread : members)
      records.comm(origin(process, thread), name_of(thread), false);
    for (const pid_t thread : members) {  // a leader that has exited shows no mappings
      std::vector<perfdata::MappingToWrite> mappings = mappings_of(thread);
      for (perfdata::MappingToWrite& mapping : mappings) {
        const bool is_code = mapping.protection & PROT_EXEC;
        if (is_code) mapping.build_id = build_id_of_mapping(thread, mapping);
        if (is_code || with_data_mappings) records.mmap2(origin(process, process), mapping);
      }
      if (!mappings.empty()) break;
    }
  }
}

int Target::finish() {
  if (!workload_ || !workload_->started()) return 0;
  using Clock = std::chrono::steady_clock;
  std::optional<Clock::time_point> deadline;
  int next_signal = SIGTERM;
  while (!workload_->has_ended()) {
    if (signals_.end_signal() && !deadline) {
      if (!signals_.came_from_terminal()) kill(workload_->pid(), signals_.end_signal());
      deadline = Clock::now() + kTimeToShutDown;
    }
    if (deadline && Clock::now() >= *deadline && next_signal)
      kill(workload_->pid(), std::exchange(next_signal, 0));
    pollfd arrival{signals_.fd(), POLLIN, 0};
    poll(&arrival, 1, 100);
    signals_.read();
  }
  return workload_->exit_status();
}

}  // namespace bt::record
