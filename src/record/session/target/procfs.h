#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "formats/perfdata/cpu_time.h"
#include "formats/perfdata/writer_records.h"

// What /proc says. A task that has gone gives empty answers.
namespace bt::record {

// Sorted, without "." and "..".
std::vector<std::string> list_folder(const std::string& path);

// A number from /proc/sys/kernel.
std::optional<i64> kernel_setting(std::string_view name);
// The value of the first line "KEY: VALUE".
std::string_view value_of(std::string_view text, std::string_view key);

// Where a file system of that type is mounted, with that option if one is given; empty if nowhere.
std::string mount_point_of(std::string_view type, std::string_view option = {});
// The folder of a cgroup, for perf_event_open. Throws Error.
FileDescriptor open_cgroup(const std::string& name);

std::vector<pid_t> all_processes();
// Those that this user may watch, of the user with that name or number. Throws Error.
std::vector<pid_t> processes_of_user(const std::string& user);
std::vector<pid_t> threads_of(pid_t process);
std::string name_of(pid_t thread);
std::vector<perfdata::MappingToWrite> mappings_of(pid_t thread);
// That of a whole process includes the children that it has waited for.
std::optional<perfdata::CpuTime> cpu_time_of(pid_t task, bool whole_process);
// The nanoseconds for which a thread was ready to run, and had no CPU.
std::optional<u64> time_queued_of(pid_t thread);

struct BlockedAt {
  u64 stack_pointer;
  u64 address;
  std::vector<u64> arguments;  // the six of its system call, if it is in one
};
// These two take the right to trace the thread, but do not stop it.
std::optional<BlockedAt> where_blocked(pid_t process, pid_t thread);
// As much as can be read from `address` on.
Bytes read_memory(pid_t thread, u64 address, std::span<u8> room);

class TaskStatus {
 public:
  explicit TaskStatus(pid_t thread);

  bool exists() const { return !text_.empty(); }
  bool is_zombie() const;
  bool is_blocked() const;
  pid_t process() const { return static_cast<pid_t>(number("Tgid")); }
  // 0 if there is no such field.
  u64 number(std::string_view key) const;
  // For a set, such as CapEff. In one of signals, such as SigPnd, bit 0 is signal 1.
  bool has_bit(std::string_view key, int bit) const;

 private:
  std::string text_;
};

}  // namespace bt::record
