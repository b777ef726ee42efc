#include "cli/input_options.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "binary/source/finder.h"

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

void InputOptions::declare_files(OptionTable& options) {
  options.value('i', "input", "FILE",
                "The recording: a file, a directory, or - (default perf.data). Views that add up "
                "samples take several",
                [this](std::string_view path) { request.paths.emplace_back(path); });
  options.toggle('f', "force", "Read a recording that another user owns, as is done anyway",
                 [](bool) {});
}

void InputOptions::declare_search(OptionTable& options) {
  symbols::Search& search = request.search;
  options.value('j', "jobs", "N", "Use N threads (default: one for each core)",
                [this](std::string_view text) { threads = to_count(text, 1, kMaxThreads); });
  options.value(0, "symfs", "DIR", "Look for binaries under this directory",
                [&search](std::string_view text) { search.symfs = existing(text, true); });
  options.value('k', "vmlinux", "FILE", "The recorded kernel's image",
                [&search](std::string_view text) {
                  search.vmlinux = search.symfs.empty() ? existing(text, false) : text;
                });
  options.value(0, "kallsyms", "FILE", "A copy of the recorded kernel's /proc/kallsyms",
                [&search](std::string_view text) { search.kallsyms = existing(text, false); });
  search.uses_cache = true;
  options.flag(0, "cache",
               "Keep resolved addresses and a trace's counts for the next run (the default)",
               search.uses_cache);
}

void InputOptions::declare_reading(OptionTable& options) {
  declare_search(options);
  options.flag(0, "demangle", "Spell out C++ and Rust names (the default)",
               request.naming.demangle);
  options.flag(0, "full-source-path", "Give whole paths in source lines", full_paths);
}

void InputOptions::declare_trace(OptionTable& options) {
  const auto choose = [this](std::string_view letters) {
    request.reads_trace = true;
    request.itrace = letters.empty() ? std::nullopt : std::optional(trace::Itrace::parse(letters));
  };
  options.add(
      {0, "itrace", Option::Kind::kAttachedValue, "LETTERS",
       "Samples to make of a trace: b branches, c calls, r returns, e errors, iN[i|ns|us|ms] "
       "instructions, lN their branch stacks",
       choose, [this] { request.reads_trace = false; }});
}

void InputOptions::declare_sources(OptionTable& options, char letter) {
  options.value(
      letter, "source", "DIR", "Look for source files under this directory too",
      [this](std::string_view text) { sources_.directories.push_back(existing(text, true)); });
  options.value(0, "prefix", "OLD=NEW", "Sources that were compiled under OLD are now under NEW",
                [this](std::string_view text) {
                  const size_t equals = text.find('=');
                  if (equals == text.npos) fail("expected OLD=NEW, but got '{}'", text);
                  sources_.prefixes.push_back(
                      {std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))});
                });
}

void InputOptions::declare_choice(OptionTable& options, char object_letter) {
  options.value(object_letter, "dsos", "LIST", "Only these binaries",
                [this](std::string_view list) { add_names(list, request.code.objects); });
  options.value('S', "symbols", "LIST", "Only these functions",
                [this](std::string_view list) { add_names(list, request.code.functions); });
  options.value('c', "comms", "LIST", "Only threads with these names",
                [this](std::string_view list) { add_names(list, request.samples.comms); });
  options.value(0, "pid", "LIST", "Only these processes",
                [this](std::string_view list) { add_ids(list, request.samples.pids); });
  options.value(0, "tid", "LIST", "Only these threads",
                [this](std::string_view list) { add_ids(list, request.samples.tids); });
  declare_sources(options);
  options.value(0, "mine", "PATH", "Charge each sample to its innermost frame under this folder",
                [this](std::string_view path) {
                  if (path.empty()) fail("the path is empty");
                  mine_.emplace_back(path);
                });
}

void InputOptions::declare_samples(OptionTable& options, char object_letter) {
  declare_reading(options);
  declare_trace(options);
  declare_choice(options, object_letter);
  options.value('C', "cpu", "LIST", "Only these CPUs, as in 0,2-3",
                [this](std::string_view list) { add_cpus(list, request.samples.cpus); });
  options.text(0, "time", "RANGE",
               "Only this time: START,STOP in seconds, or a slice such as 10%/2", request.times);
  const auto time_view = [&](std::string name, std::string help, stream::TimeView view) {
    options.toggle(0, std::move(name), std::move(help), [this, view](bool on) {
      request.time_view = on ? view : stream::TimeView::kAsRecorded;
    });
  };
  time_view("on-cpu", "Leave out the waits of `record --off-cpu`", stream::TimeView::kOnCpu);
  time_view("off-cpu", "Only the waits", stream::TimeView::kOffCpu);
  time_view("wall", "CPU time and waits together, as wall time", stream::TimeView::kWall);
}

void InputOptions::declare_inline(OptionTable& options) {
  options.flag(0, "inline", "Treat inlined functions as functions (the default)",
               request.naming.inlines);
}

void InputOptions::declare_chains(OptionTable& options) {
  declare_inline(options);
  options.value(0, "max-stack", "N", "Read at most N return addresses of each chain",
                [this](std::string_view text) { request.most_frames = to_count(text); });
  options.flag(0, "stitch-lbr", "Extend hardware call stacks from earlier samples",
               request.stitches_call_stacks);
}

profile::Request InputOptions::chosen() const {
  profile::Request whole = request;
  if (whole.paths.empty()) {
    struct stat status {};
    pollfd input{STDIN_FILENO, POLLIN, 0};
    const bool is_pipe = fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
    const bool is_spent = poll(&input, 1, 0) > 0 && !(input.revents & POLLIN);
    whole.paths = {is_pipe && !is_spent ? "-" : "perf.data"};
  }
  if (mine_.empty()) return whole;
  if (!whole.naming.inlines) fail("--mine needs inlined frames, which --no-inline leaves out");
  whole.naming.is_mine = [own = source::OwnCode(mine_, sources())](std::string_view path) {
    return !path.empty() && own.holds(std::string(path));
  };
  return whole;
}

std::string InputOptions::only_path() const {
  if (request.paths.size() > 1)
    fail("this command reads one recording, but got {}", request.paths.size());
  return chosen().paths[0];
}

source::Search InputOptions::sources() const {
  source::Search search = sources_;
  search.symfs = request.search.symfs;
  return search;
}

std::string InputOptions::filters_in_words() const {
  std::string words;
  const auto add = [&](std::string_view kind, const auto& values) {
    for (const auto& value : values) append_item(words, fmt::format("{}{}", kind, value));
  };
  add("", request.code.objects);
  add("", request.code.functions);
  add("thread ", request.samples.comms);
  add("process ", request.samples.pids);
  add("thread ", request.samples.tids);
  if (!request.samples.cpus.empty()) append_item(words, "some CPUs");
  if (!request.times.empty()) append_item(words, "time " + request.times);
  if (!words.empty()) words.insert(0, "only ");
  add("charged to the code under ", mine_);
  return printable(words);
}

void refuse_to_overwrite(const std::string& output, std::span<const std::string> inputs) {
  for (const std::string& input : inputs)
    if (is_same_file(input, output)) fail("{} is an input, and would be overwritten", output);
}

}  // namespace bt::cli
