#include "profile/load.h"

#include <filesystem>

#include "base/error.h"
#include "base/parallel.h"
#include "profile/merge/merger.h"
#include "profile/symbolize/symbolize.h"
#include "replay/stream/trace_samples.h"

namespace bt::profile {
namespace {

// Each recording is read by all threads. Several at once fill the gaps of their serial parts.
constexpr size_t kMostAtOnce = 4;

Naming naming_for(const Request& request, Needs needs) {
  const auto names_place = [](const std::string& typed) {
    return !names::NamePattern(typed).file().empty() ||
           (typed.find(" (") != typed.npos && typed.find(" (0x") == typed.npos);
  };
  Naming naming = request.naming;
  naming.lines = (needs & need::kLines) || naming.is_mine ||
                 (!naming.inlines && std::ranges::any_of(request.code.functions, names_place));
  naming.inlines &= (needs & need::kInlines) || naming.lines || !request.code.functions.empty();
  return naming;
}

CollectOptions collect_options(const Request& request, const stream::Recording& recording,
                               Needs needs) {
  if (request.naming.is_mine) needs |= need::kChains;
  if (!recording.header().any_event(&perfdata::Attr::has_call_chain)) needs &= ~need::kChains;
  return {.needs = needs,
          .filter = request.samples_of(recording),
          .stream = {.stitch_call_stacks = request.stitches_call_stacks},
          .time_quantum = needs & need::kTime ? request.time_quantum : 0,
          .most_frames = request.most_frames};
}

Profile read(const Request& request, TraceView view, const NeedsOf& needs_of,
             Diagnostics& diagnostics, bool warns, Progress& progress) {
  const std::vector<std::string>& paths = request.paths;
  if (std::ranges::count(paths, "-") > 1) fail("standard input can be read only once");
  struct Part {
    std::shared_ptr<stream::Recording> recording;
    CollectOptions options;
    Samples samples;
  };
  std::optional<Merger> merger;
  Naming naming;
  const size_t at_once = std::min<size_t>(kMostAtOnce, thread_count());
  for (size_t first = 0; first < paths.size(); first += at_once) {
    std::vector<Part> parts(std::min(at_once, paths.size() - first));
    for (size_t at = first; Part & part : parts) {
      part.recording = request.open(paths[at++], view, diagnostics);
      const Needs needs = needs_of(*part.recording);
      part.options = collect_options(request, *part.recording, needs);
      if (merger) continue;
      merger.emplace(paths.size(), needs, diagnostics);
      naming = naming_for(request, needs);
      // Most objects of a later recording give way to those of the first.
      part.options.prepares_debug_info = naming.needs_debug_info();
    }
    // Not parallel_for: it would bar these threads from the background tasks that they wait for.
    size_t started = 0;
    const auto collect_part = [&](size_t i) {
      parts[i].samples = collect(*parts[i].recording, parts[i].options, progress);
    };
    if (parts.size() == 1)
      collect_part(0);
    else
      run_pipeline([&](size_t) { return started++ < parts.size(); }, collect_part, [](size_t) {});
    for (Part& part : parts) {
      if (warns) warn_of_losses(*part.recording, diagnostics);
      merger->add(std::move(part.recording), std::move(part.samples));
    }
  }
  return symbolized(merger->finish(), naming, progress);
}

void warn_of_samples_not_mine(const Profile& profile, Diagnostics& diagnostics) {
  u64 total = 0;
  u64 foreign = 0;
  for (const Stack& stack : profile.stacks) {
    total += stack.weight().samples;
    if (!profile.places[stack.location()].is_mine) foreign += stack.weight().samples;
  }
  if (std::ranges::none_of(profile.places, &Place::is_mine))
    diagnostics.warn("{}", names::kNothingIsMine);
  else if (const double percent = 100 * ratio(foreign, total).value_or(0);
           percent > Finding::kNotablePercent)
    diagnostics.warn(
        "--mine: {:.1f}% of the samples have no frame under that path, and stay where they fell; "
        "recording with -g finds more callers",
        percent);
}

}  // namespace

std::shared_ptr<stream::Recording> Request::open(const std::string& path, TraceView view,
                                                 Diagnostics& diagnostics) const {
  auto recording = std::make_shared<stream::Recording>(
      path, search, stream::TraceChoice{reads_trace ? view : TraceView::kNone, itrace},
      diagnostics);
  recording->choose_time(time_view);
  return recording;
}

SampleFilter Request::samples_of(const stream::Recording& recording) const {
  const auto require = [&](u64 field, std::string_view option, std::string_view what) {
    if (std::ranges::none_of(recording.header().events,
                             [&](const auto& event) { return event.attr.samples(field); }))
      fail("{}: the recording's samples do not hold {}", option, what);
  };
  if (!samples.cpus.empty())
    require(perfdata::field::kCpu, "--cpu", "their CPU; record with --sample-cpu");
  if (!times.empty()) require(perfdata::field::kTime, "--time", "their time");
  SampleFilter filter = samples;
  filter.times = parse_time_ranges(times, [&] {
    const auto stated = perfdata::TimeSpan::stated_in(recording.header());
    return stated.empty() && can_read_again() ? perfdata::measure_span(recording.reader().name())
                                              : stated;
  });
  return filter;
}

bool Request::can_read_again() const {
  return std::ranges::none_of(paths, [](const std::string& path) {
    std::error_code error;
    return path == "-" || std::filesystem::is_fifo(path, error) || error;
  });
}

Profile load(const Request& request, TraceView view, const NeedsOf& needs_of,
             Diagnostics& diagnostics, Progress& progress) {
  Profile profile = read(request, view, needs_of, diagnostics, true, progress);
  if (profile.stacks.empty() && profile.transfers.empty()) {
    request.samples_of(profile.recording()).warn_of_no_match(diagnostics);
    return profile;
  }
  if (!request.code.empty()) frames_covered(profile, request.code, &diagnostics);
  if (request.naming.is_mine) warn_of_samples_not_mine(profile, diagnostics);
  return profile;
}

Profile load(const Request& request, Needs needs, Diagnostics& diagnostics, Progress& progress) {
  return load(
      request, TraceView::kInstructions, [needs](const stream::Recording&) { return needs; },
      diagnostics, progress);
}

Profile load_for_diagnosis(const Request& request, Needs needs, Progress& progress) {
  Diagnostics unheard;
  return read(
      request, TraceView::kInstructions, [needs](const stream::Recording&) { return needs; },
      unheard, false, progress);
}

std::optional<Profile> load_trace_again(const Request& request, const Profile& first,
                                        TraceView view, Needs needs, Diagnostics& diagnostics,
                                        Progress& progress) {
  if (request.itrace || !std::ranges::all_of(first.inputs, &Input::is_trace)) return std::nullopt;
  if (!request.can_read_again()) {
    diagnostics.warn("a trace from a pipe is read only once, so its branches are left out");
    return std::nullopt;
  }
  const Profile profile = read(
      request, view, [needs](const stream::Recording&) { return needs; }, diagnostics, false,
      progress);
  return select(profile, {profile.recording().trace_samples()->counted_event().index});
}

Profile profile_of(std::shared_ptr<const stream::Recording> streamed, Survey& survey,
                   Progress& progress) {
  Diagnostics unheard;
  Merger merger(1, 0, unheard);
  merger.add(std::move(streamed), survey.finish());
  return symbolized(merger.finish(), {.inlines = false, .lines = false, .demangle = false},
                    progress);
}

std::string why_no_samples(const Request& request, const Profile& profile) {
  return fmt::format("{} has no samples{}", profile.inputs[0].name,
                     request.samples.cpus.empty() && request.times.empty()
                         ? ""
                         : " at that time or on those CPUs");
}

void require_branch_stacks(const stream::Recording& recording) {
  if (!recording.header().any_event(&perfdata::Attr::has_branch_history))
    fail(
        "{} has no branch stacks; record them with `backtrail record -b`, or `perf record -b` "
        "where "
        "the CPU has the hardware; add -g for call chains",
        recording.reader().name());
}

}  // namespace bt::profile
