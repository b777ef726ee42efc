#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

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

std::vector<pid_t> all_processes();
std::vector<pid_t> threads_of(pid_t process);
std::string name_of(pid_t thread);
std::vector<perfdata::MappingToWrite> mappings_of(pid_t thread);
// That of a whole process includes the children that it has waited for.
std::optional<perfdata::CpuTime> cpu_time_of(pid_t task, bool whole_process);

class TaskStatus {
 public:
  explicit TaskStatus(pid_t thread);

  bool exists() const { return !text_.empty(); }
  bool is_zombie() const;
  pid_t process() const { return static_cast<pid_t>(number("Tgid")); }
  // 0 if there is no such field.
  u64 number(std::string_view key) const;
  // For a set, such as CapEff. In one of signals, such as SigPnd, bit 0 is signal 1.
  bool has_bit(std::string_view key, int bit) const;

 private:
  std::string text_;
};

}  // namespace bt::record
