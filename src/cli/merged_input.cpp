#include "cli/merged_input.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/report_options.h"
#include "profile/trace_samples.h"

namespace bt::cli {

void MergedInput::declare(OptionTable& options) {
  input.declare_reading(options);
  input.declare_trace(options);
  filters.declare(options, 'd');
  options.text('e', "event", "NAME", "Only this event", event);
  options.flag(0, "inline", "Treat inlined functions as functions (the default)", inlines_);
  options.value(0, "max-stack", "N", "Read at most N return addresses of each chain",
                [this](std::string_view text) { most_frames_ = to_count(text); });
  options.flag(0, "stitch-lbr", "Extend hardware call stacks from earlier samples", stitches_);
}

bool MergedInput::chooses_more_than_threads() const {
  const profile::SampleFilter& samples = filters.without_times();
  return !filters.code.empty() || !filters.times().empty() || !samples.pids.empty() ||
         !samples.comms.empty() || !samples.cpus.empty() || !event.empty() || input.itrace ||
         !input.reads_trace || !input.demangle || !inlines_ || stitches_ ||
         most_frames_ != SIZE_MAX;
}

std::string MergedInput::filters_in_words() const {
  std::string words;
  const auto add = [&](std::string_view kind, const auto& values) {
    for (const auto& value : values)
      words += fmt::format("{}{}{}", words.empty() ? "only " : ", ", kind, value);
  };
  const profile::SampleFilter& samples = filters.without_times();
  add("", filters.code.objects);
  add("", filters.code.functions);
  add("thread ", samples.comms);
  add("process ", samples.pids);
  add("thread ", samples.tids);
  if (!samples.cpus.empty()) add("", std::array{"some CPUs"});
  if (!filters.times().empty()) add("time ", std::array{filters.times()});
  return printable(words);
}

merge::MergedProfile MergedInput::read(std::span<const std::string> paths, Reading reading,
                                       Progress& progress) const {
  if (std::ranges::count(paths, "-") > 1) fail("standard input can be read only once");
  reading.symbolize.demangle = input.demangle;
  reading.symbolize.inlines =
      inlines_ && (reading.symbolize.inlines || !filters.code.functions.empty());
  reading.collect.prepares_debug_info = reading.symbolize.needs_debug_info();
  reading.collect.most_frames = most_frames_;
  reading.collect.stream.stitch_call_stacks = stitches_;
  const auto plan = [&](const profile::Recording& recording) {
    if (reading.needs_branches) require_branch_stacks(recording);
    profile::CollectOptions collect = reading.collect;
    collect.filter = filters.samples(recording.header());
    return collect;
  };
  merge::MergedProfile merged = merge::read_merged(
      paths,
      {input.search, input.trace_choice(reading.of_trace), reading.apart, plan, reading.inspect},
      progress);
  profile::symbolize(merged.profile, reading.symbolize, progress);
  return merged;
}

std::optional<merge::MergedProfile> MergedInput::read_trace_again(
    std::span<const std::string> paths, const merge::MergedProfile& first,
    profile::TraceChoice::View view, Progress& progress) const {
  if (input.itrace || !std::ranges::all_of(first.inputs, &merge::Input::is_trace))
    return std::nullopt;
  const auto is_pipe = [](const std::string& path) {
    struct stat status {};
    return path == "-" || stat(path.c_str(), &status) != 0 || S_ISFIFO(status.st_mode);
  };
  if (std::ranges::any_of(paths, is_pipe)) {
    warn("a trace from a pipe is read only once, so its branches are left out");
    return std::nullopt;
  }
  Reading reading{.of_trace = view, .inspect = [](const profile::Recording&) {}};
  if (view == profile::TraceChoice::View::kHistories)
    reading.collect.branch_histories = true;
  else
    reading.keep_branches();
  return read(paths, reading, progress);
}

merge::Narrowed MergedInput::keep_one_event(merge::MergedProfile& merged) const {
  const u32 chosen = merge::choose_event(merged, event);
  std::string others;
  for (u32 other = 0; event.empty() && other < merged.events.size(); ++other)
    if (const u64 samples = merged.profile.totals[other].samples; samples && other != chosen)
      others += fmt::format("{}{} of {}", others.empty() ? "" : ", ", counted(samples, "sample"),
                            merged.events[other].name);
  if (!others.empty())
    warn("using {} and leaving out {}; --event chooses", merged.events[chosen].name, others);
  return merge::keep_event(merged, chosen);
}

merge::Narrowed narrowed_to_trace(merge::MergedProfile& merged) {
  return merge::keep_event(merged, merged.recordings[0]->trace_samples()->counted_event().index);
}

void refuse_to_overwrite(const std::string& output, std::span<const std::string> inputs) {
  for (const std::string& input : inputs)
    if (is_same_file(input, output)) fail("{} is an input, and would be overwritten", output);
}

}  // namespace bt::cli
