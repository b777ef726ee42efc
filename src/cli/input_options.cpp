#include "cli/input_options.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace bt::cli {
namespace {

constexpr u64 kMaxThreads = 1024;

using Names = std::set<std::string, std::less<>>;

// Commas inside brackets belong to a C++ name. file://PATH stands for the lines of that file.
void add_names(std::string_view list, Names& names) {
  while (!list.empty()) {
    size_t end = 0;
    for (int depth = 0; end < list.size() && (list[end] != ',' || depth > 0); ++end)
      depth = std::max(0, depth + (list[end] == '(' || list[end] == '<') -
                              (list[end] == ')' || list[end] == '>'));
    const std::string_view name = trim(list.substr(0, end));
    list.remove_prefix(std::min(end + 1, list.size()));
    if (!name.starts_with("file://")) {
      if (!name.empty()) names.emplace(name);
      continue;
    }
    const std::string path(name.substr(7));
    const std::optional<std::string> text = read_regular_file(path);
    if (!text) fail_errno(path);
    for (std::string_view rest = *text; !rest.empty();)
      if (const std::string_view line = trim(take_saved_line(rest)); !line.empty())
        names.emplace(line);
  }
}

void add_ids(std::string_view list, std::set<i32>& ids) {
  for (const std::string_view id : split(list, ","))
    ids.insert(static_cast<i32>(to_count(id, 0, INT32_MAX)));
}

void add_cpus(std::string_view list, std::vector<profile::Interval>& cpus) {
  for (const std::string_view range : split(list, ",")) {
    const size_t dash = range.find('-');
    const u64 first = to_count(range.substr(0, dash), 0, INT32_MAX);
    cpus.push_back(
        {first, dash == range.npos ? first : to_count(range.substr(dash + 1), first, INT32_MAX)});
  }
}

std::string existing(std::string_view path, bool is_directory) {
  struct stat status {};
  if (stat(std::string(path).c_str(), &status) != 0) fail_errno(path);
  if (is_directory != S_ISDIR(status.st_mode))
    fail("{} is {}a directory", path, is_directory ? "not " : "");
  return std::string(path);
}

}  // namespace

void InputOptions::declare_file(OptionTable& options) {
  options.text('i', "input", "FILE", "The recording: a file, a directory, or - (default perf.data)",
               path);
  options.toggle('f', "force", "Read a recording that another user owns, as is done anyway",
                 [](bool) {});
}

void InputOptions::declare(OptionTable& options) {
  declare_file(options);
  declare_reading(options);
}

void InputOptions::declare_search(OptionTable& options) {
  options.value('j', "jobs", "N", "Use N threads (default: one for each core)",
                [this](std::string_view text) { threads = to_count(text, 1, kMaxThreads); });
  options.value(0, "symfs", "DIR", "Look for binaries under this directory",
                [this](std::string_view text) { search.symfs = existing(text, true); });
  options.value('k', "vmlinux", "FILE", "The recorded kernel's image",
                [this](std::string_view text) {
                  search.vmlinux = search.symfs.empty() ? existing(text, false) : text;
                });
  options.value(0, "kallsyms", "FILE", "A copy of the recorded kernel's /proc/kallsyms",
                [this](std::string_view text) { search.kallsyms = existing(text, false); });
  search.uses_cache = true;
  options.flag(0, "cache", "Keep resolved addresses for the next run (the default)",
               search.uses_cache);
}

void InputOptions::declare_reading(OptionTable& options) {
  declare_search(options);
  options.flag(0, "demangle", "Spell out C++ and Rust names (the default)", demangle);
  options.flag(0, "full-source-path", "Give whole paths in source lines", full_paths);
}

void InputOptions::declare_trace(OptionTable& options) {
  const auto choose = [this](std::string_view letters) {
    reads_trace = true;
    itrace = letters.empty() ? std::nullopt : std::optional(trace::Itrace::parse(letters));
  };
  options.add(
      {0, "itrace", Option::Kind::kAttachedValue, "LETTERS",
       "Samples to make of a trace: b branches, c calls, r returns, e errors, iN[i|ns|us|ms] "
       "instructions, lN their branch stacks",
       choose, [this] { reads_trace = false; }});
}

std::string InputOptions::chosen_path() const {
  if (!path.empty()) return path;
  struct stat status {};
  pollfd input{STDIN_FILENO, POLLIN, 0};
  const bool is_pipe = fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
  const bool is_spent = poll(&input, 1, 0) > 0 && !(input.revents & POLLIN);
  return is_pipe && !is_spent ? "-" : "perf.data";
}

void FilterOptions::declare_code_and_threads(OptionTable& options, char object_letter) {
  options.value(object_letter, "dsos", "LIST", "Only these binaries",
                [this](std::string_view list) { add_names(list, code.objects); });
  options.value('S', "symbols", "LIST", "Only these functions",
                [this](std::string_view list) { add_names(list, code.functions); });
  options.value('c', "comms", "LIST", "Only threads with these names",
                [this](std::string_view list) { add_names(list, samples_.comms); });
  options.value(0, "pid", "LIST", "Only these processes",
                [this](std::string_view list) { add_ids(list, samples_.pids); });
  options.value(0, "tid", "LIST", "Only these threads",
                [this](std::string_view list) { add_ids(list, samples_.tids); });
}

void FilterOptions::declare(OptionTable& options, char object_letter) {
  declare_code_and_threads(options, object_letter);
  options.value('C', "cpu", "LIST", "Only these CPUs, as in 0,2-3",
                [this](std::string_view list) { add_cpus(list, samples_.cpus); });
  options.text(0, "time", "RANGE",
               "Only this time: START,STOP in seconds, or a slice such as 10%/2", times_);
}

profile::SampleFilter FilterOptions::samples(const perfdata::Header& header) const {
  const auto require = [&](u64 field, std::string_view option, std::string_view what) {
    if (std::ranges::none_of(header.events,
                             [&](const auto& event) { return event.attr.samples(field); }))
      fail("{}: the recording's samples do not hold {}", option, what);
  };
  if (!samples_.cpus.empty())
    require(perfdata::field::kCpu, "--cpu", "their CPU; record with --sample-cpu");
  if (!times_.empty()) require(perfdata::field::kTime, "--time", "their time");
  profile::SampleFilter filter = samples_;
  filter.times = profile::parse_time_ranges(times_, header);
  return filter;
}

}  // namespace bt::cli
