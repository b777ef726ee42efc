#include "record/session/target/procfs.h"

#include <absl/strings/str_replace.h>
#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "base/error.h"
#include "base/text.h"

namespace bt::record {
namespace {

std::string read_task_file(pid_t thread, std::string_view name) {
  return read_regular_file(fmt::format("/proc/{}/{}", thread, name)).value_or("");
}

std::vector<pid_t> numbered_entries(const std::string& path) {
  std::vector<pid_t> numbers;
  for (const std::string& name : list_folder(path))
    if (const auto number = parse_unsigned(name)) numbers.push_back(static_cast<pid_t>(*number));
  std::ranges::sort(numbers);
  return numbers;
}

std::pair<u64, u64> hex_pair(std::string_view word, char separator) {
  const size_t at = word.find(separator);
  return {parse_unsigned(word.substr(0, at), 16).value_or(0),
          parse_unsigned(word.substr(at + 1), 16).value_or(0)};
}

}  // namespace

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  DIR* folder = opendir(path.c_str());
  if (!folder) return names;
  while (const dirent* entry = readdir(folder)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(folder);
  std::ranges::sort(names);
  return names;
}

std::optional<i64> kernel_setting(std::string_view name) {
  const auto text = read_regular_file(fmt::format("/proc/sys/kernel/{}", name));
  if (!text) return std::nullopt;
  return std::strtoll(text->c_str(), nullptr, 10);
}

std::string_view value_of(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    const size_t colon = line.find(':');
    if (colon != std::string_view::npos && trim(line.substr(0, colon)) == key)
      return trim(line.substr(colon + 1));
  }
  return {};
}

std::vector<pid_t> all_processes() { return numbered_entries("/proc"); }

std::vector<pid_t> processes_of_user(const std::string& user) {
  const passwd* entry = getpwnam(user.c_str());
  const std::optional<u64> id = entry ? entry->pw_uid : parse_unsigned(user);
  if (!id) fail("there is no user {}", user);
  std::vector<pid_t> processes = all_processes();
  // Reading its mappings takes the same rights as sampling it.
  std::erase_if(processes, [&](pid_t process) {
    return process == getpid() || TaskStatus(process).number("Uid") != *id ||
           mappings_of(process).empty();
  });
  if (processes.empty()) fail("{} has no process that this user may watch", user);
  return processes;
}

// Each line is "SOURCE PLACE TYPE OPTIONS ...".
std::string mount_point_of(std::string_view type, std::string_view option) {
  const std::string text = read_regular_file("/proc/self/mounts").value_or("");
  for (const std::string_view line : split(text, "\n")) {
    const std::vector<std::string_view> words = split(line, " ");
    if (words.size() >= 4 && words[2] == type &&
        (option.empty() || std::ranges::count(split(words[3], ","), option)))
      return absl::StrReplaceAll(std::string(words[1]), {{"\\040", " "}});
  }
  return "";
}

FileDescriptor open_cgroup(const std::string& name) {
  std::string root = mount_point_of("cgroup", "perf_event");
  if (root.empty()) root = mount_point_of("cgroup2");
  if (root.empty()) fail("-G: no cgroup file system with the controller perf_event is mounted");
  const std::string path = fmt::format("{}/{}", root, name);
  FileDescriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder) fail_errno("-G: " + path);
  return folder;
}

std::vector<pid_t> threads_of(pid_t process) {
  return numbered_entries(fmt::format("/proc/{}/task", process));
}

std::string name_of(pid_t thread) {
  std::string name = read_task_file(thread, "comm");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

// Each line is "START-END rwxp OFFSET MAJOR:MINOR INODE PATH".
std::vector<perfdata::MappingToWrite> mappings_of(pid_t thread) {
  std::vector<perfdata::MappingToWrite> mappings;
  const std::string text = read_task_file(thread, "maps");
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = take_line(rest);
    const auto [start, end] = hex_pair(take_word(line), '-');
    const std::string_view rights = take_word(line);
    if (rights.size() != 4) continue;
    perfdata::MappingToWrite& mapping = mappings.emplace_back();
    mapping.start = start;
    mapping.size = end - start;
    mapping.protection = (rights[0] == 'r' ? PROT_READ : 0) | (rights[1] == 'w' ? PROT_WRITE : 0) |
                         (rights[2] == 'x' ? PROT_EXEC : 0);
    mapping.flags = rights[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    mapping.file_offset = parse_unsigned(take_word(line), 16).value_or(0);
    std::tie(mapping.major, mapping.minor) = hex_pair(take_word(line), ':');
    mapping.inode = parse_unsigned(take_word(line)).value_or(0);
    mapping.path = trim(line);
    // A newline is spelled so, and a backslash is not escaped, so only the file can tell.
    if (mapping.path.find("\\012") != std::string::npos && access(mapping.path.c_str(), F_OK) != 0)
      absl::StrReplaceAll({{"\\012", "\n"}}, &mapping.path);
    if (mapping.path.empty() || mapping.path.starts_with("[anon:")) {
      mapping.path = "//anon";  // as the kernel's records have it
      mapping.file_offset = start;
    }
  }
  return mappings;
}

// proc_pid_stat(5): the times start 12 fields after the name, which may hold any character.
std::optional<perfdata::CpuTime> cpu_time_of(pid_t task, bool whole_process) {
  const std::string text =
      read_task_file(task, whole_process ? "stat" : fmt::format("task/{}/stat", task));
  const auto fields = split(std::string_view(text).substr(text.rfind(')') + 1), " ");
  if (fields.size() < 15) return std::nullopt;
  const auto time = [&](size_t field) {
    return parse_unsigned(fields[field]).value_or(0) * (1'000'000'000 / sysconf(_SC_CLK_TCK));
  };
  return perfdata::CpuTime{time(11) + whole_process * time(13),
                           time(12) + whole_process * time(14)};
}

std::optional<u64> time_queued_of(pid_t thread) {
  const std::string text = read_task_file(thread, "schedstat");
  const std::vector<std::string_view> words = split(text, " ");
  return words.size() < 2 ? std::nullopt : parse_unsigned(words[1]);
}

// proc_pid_syscall(5): "running", or the number, any arguments, the stack pointer and the address.
std::optional<BlockedAt> where_blocked(pid_t process, pid_t thread) {
  const FileDescriptor file(
      open(fmt::format("/proc/{}/task/{}/syscall", process, thread).c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 256> line{};
  const ssize_t size = file ? read(file.get(), line.data(), line.size()) : 0;
  const auto words = split(std::string_view(line.data(), std::max<ssize_t>(size, 0)), " \n");
  if (words.size() < 3) return std::nullopt;
  std::vector<u64> numbers;
  for (const std::string_view word : std::span(words).subspan(1))
    numbers.push_back(parse_unsigned(word, 16).value_or(0));
  const BlockedAt place{numbers.end()[-2], numbers.back(), {numbers.begin(), numbers.end() - 2}};
  return place.address ? std::optional(place) : std::nullopt;
}

Bytes read_memory(pid_t thread, u64 address, std::span<u8> room) {
  const iovec local{room.data(), room.size()};
  const iovec remote{reinterpret_cast<void*>(address), room.size()};
  return room.first(std::max<ssize_t>(process_vm_readv(thread, &local, 1, &remote, 1, 0), 0));
}

TaskStatus::TaskStatus(pid_t thread) : text_(read_task_file(thread, "status")) {}

bool TaskStatus::is_zombie() const {
  const std::string_view state = value_of(text_, "State");
  return state.starts_with('Z') || state.starts_with('X');
}

bool TaskStatus::is_blocked() const {
  return exists() && !is_zombie() && !value_of(text_, "State").starts_with('R');
}

u64 TaskStatus::number(std::string_view key) const {
  std::string_view value = value_of(text_, key);
  return parse_unsigned(take_word(value)).value_or(0);
}

bool TaskStatus::has_bit(std::string_view key, int bit) const {
  return parse_unsigned(value_of(text_, key), 16).value_or(0) >> bit & 1;
}

}  // namespace bt::record
