#include "record/session/target/target.h"

#include <fmt/ranges.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "base/text.h"
#include "binary/symbols/elf_file.h"
#include "record/session/output/build_id_cache.h"
#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

constexpr size_t kLongestTaskName = 15;
constexpr std::chrono::seconds kTimeToShutDown{2};

std::optional<Workload> make_workload(const TargetOptions& options, const OutputOptions& output) {
  for (const auto* tasks : {&options.processes, &options.threads})
    for (const pid_t task : *tasks)
      if (!options.is_of_user && !TaskStatus(task).exists())
        fail("there is no process or thread {}", task);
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
// link in map_files, which needs privileges, or that to the program still leads to the mapped one.
BuildId build_id_of_mapping(pid_t thread, const perfdata::MappingToWrite& mapping) {
  if (!mapping.inode) return {};
  BuildId id = build_id_of_file(fmt::format("/proc/{}/map_files/{:x}-{:x}", thread, mapping.start,
                                            mapping.start + mapping.size));
  if (!id.empty()) return id;
  const std::string program = fmt::format("/proc/{}/exe", thread);
  for (const std::string& path :
       {program, fmt::format("/proc/{}/root{}", thread, mapping.path), mapping.path}) {
    if (struct stat file{}; stat(path.c_str(), &file) == 0 && file.st_ino == mapping.inode)
      return build_id_of_file(path);
  }
  // A layered file system may give a file two inodes.
  return build_id_of_file(fmt::format("/proc/{}/root{}", thread, mapping.path));
}

perfdata::CpuTime cpu_time_of_children() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  const auto nanoseconds = [](timeval time) {
    return static_cast<u64>(time.tv_sec * 1'000'000 + time.tv_usec) * 1000;
  };
  return {nanoseconds(usage.ru_utime), nanoseconds(usage.ru_stime)};
}

std::string list_of(const std::set<pid_t>& processes) {
  constexpr size_t kMostNamed = 8;
  std::vector<std::string> names;
  for (const pid_t process : processes)
    if (names.size() < kMostNamed) names.push_back(fmt::format("{} {}", name_of(process), process));
  if (processes.size() > kMostNamed) names.emplace_back("...");
  return fmt::format("{}", fmt::join(names, ", "));
}

// Memory that lies where a loaded file has its code holds a copy of it, made to get huge pages.
// The mapping before it may be no code, and so be missing from the recording.
void restore_moved_code(pid_t thread, const perfdata::MappingToWrite& before,
                        perfdata::MappingToWrite& copy) {
  const bool is_memory = copy.path == "//anon" || copy.path.starts_with("/anon_hugepage");
  if (!is_memory || !(copy.protection & PROT_EXEC) || before.start + before.size != copy.start ||
      before.inode == 0 || before.file_offset != 0 || (before.protection & PROT_EXEC))
    return;
  const auto file = symbols::ElfFile::open(fmt::format("/proc/{}/root{}", thread, before.path));
  if (!file || file->segments().empty()) return;
  const u64 address = copy.start - before.start + file->segments()[0].address;
  for (const symbols::ElfSegment& code : file->segments()) {
    const u64 slack = code.address % kPageSize;
    if (!code.executable || address != code.address - slack ||
        copy.size >= slack + code.file_size + kPageSize)
      continue;
    perfdata::MappingToWrite original = before;
    original.start = copy.start;
    original.size = copy.size;
    original.file_offset = code.offset - slack;
    original.protection = copy.protection;
    copy = std::move(original);
    return;
  }
}

}  // namespace

Target::Target(TargetOptions options, const OutputOptions& output)
    : diagnostics_(*output.diagnostics),
      options_(std::move(options)),
      workload_(make_workload(options_, output)) {
  raise_file_limit();
  if (options_.follows_children() && !options_.is_of_user) find_earlier_children(output.quiet);
}

// A server's workers were forked long ago. The recorder may be a descendant too, of a shell.
void Target::find_earlier_children(bool quiet) {
  if (options_.processes.empty()) return;
  std::multimap<pid_t, pid_t> children;
  for (const pid_t process : all_processes())
    children.emplace(TaskStatus(process).number("PPid"), process);
  std::set<pid_t> seen(options_.processes.begin(), options_.processes.end());
  seen.insert(getpid());
  std::set<pid_t> forbidden;
  for (std::vector<pid_t> parents = options_.processes; !parents.empty();) {
    const auto [first, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      const pid_t process = child->second;
      if (!seen.insert(process).second || TaskStatus(process).is_zombie()) continue;
      parents.push_back(process);
      // Reading its mappings takes the same rights as sampling it.
      (mappings_of(process).empty() ? forbidden : earlier_children_).insert(process);
    }
  }
  if (!earlier_children_.empty() && !quiet) {
    diagnostics_.note("also recording its {}: {}",
                      earlier_children_.size() == 1 ? "child" : "children",
                      list_of(earlier_children_));
  }
  if (!forbidden.empty())
    diagnostics_.warn("leaving out the children that this user may not watch: {}",
                      list_of(forbidden));
}

void Target::start() {
  const auto begin = [&](pid_t task, bool whole_process) {
    if (const auto time = cpu_time_of(task, whole_process)) usage_[task] = {*time, *time};
  };
  for (const pid_t process : options_.processes) begin(process, true);
  for (const pid_t process : earlier_children_) begin(process, true);
  for (const pid_t thread : options_.threads) begin(thread, false);
  children_before_ = cpu_time_of_children();
  if (workload_) workload_->start();
}

void Target::measure_cpu_time() {
  if (options_.observes_command())
    time_queued_ = time_queued_of(workload_->pid()).value_or(time_queued_);
  for (auto& [task, usage] : usage_)
    usage.last =
        cpu_time_of(task, !std::ranges::count(options_.threads, task)).value_or(usage.last);
}

std::optional<perfdata::CpuTime> Target::cpu_time() {
  if (options_.is_cpu_wide()) return std::nullopt;
  if (options_.observes_command()) {
    if (!workload_->has_ended()) return cpu_time_of(workload_->pid(), true);
    usage_[workload_->pid()] = {children_before_, cpu_time_of_children()};
  }
  perfdata::CpuTime total;
  for (const auto& [task, usage] : usage_) {
    total.user += std::max(usage.last.user, usage.first.user) - usage.first.user;
    total.system += std::max(usage.last.system, usage.first.system) - usage.first.system;
  }
  return total;
}

std::vector<pid_t> Target::threads() const {
  if (options_.is_cpu_wide()) return {-1};
  if (options_.observes_command()) return {workload_->pid()};
  std::set<pid_t> threads(options_.threads.begin(), options_.threads.end());
  std::set<pid_t> processes = earlier_children_;
  processes.insert(options_.processes.begin(), options_.processes.end());
  for (const pid_t process : processes)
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
      for (size_t i = 1; i < mappings.size(); ++i)
        restore_moved_code(thread, mappings[i - 1], mappings[i]);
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
  const int status = workload_->exit_status(diagnostics_);
  return signals_.was_end_requested() && status == 128 + SIGTERM ? 0 : status;
}

}  // namespace bt::record
