#include "analysis/report/summary.h"
#include "base/error.h"
#include "binary/symbols/object.h"
#include "profile/symbolize/symbolize.h"
#include "views/web/sections.h"

namespace bt::web {
namespace {

namespace need = profile::need;

constexpr profile::Needs kForTimeline = need::kChains | need::kComm | need::kTid | need::kTime;
constexpr u64 kShortestSlice = 1'000'000;
constexpr u64 kSliceOfUnknownSpan = 10'000'000;
constexpr u64 kWantedSlices = 250;

// One, two or five times a power of ten.
u64 slice_for(const profile::Request& request, const stream::Recording& recording) {
  perfdata::TimeSpan span = perfdata::TimeSpan::stated_in(recording.header());
  if (span.empty() && request.can_read_again()) span = perfdata::measure_span(request.paths[0]);
  if (span.empty()) return kSliceOfUnknownSpan;
  if (const auto times = request.samples_of(recording).times; times.size() == 1) {
    span.first = std::clamp(times[0].first, span.first, span.last);
    span.last = std::clamp(times[0].last, span.first, span.last);
  }
  for (u64 power = kShortestSlice;; power *= 10)
    for (const u64 factor : {1, 2, 5})
      if (span.length() / (factor * power) <= kWantedSlices) return factor * power;
}

bool has_branch_stacks(const stream::Recording& recording) {
  return recording.header().any_event(&perfdata::Attr::has_branch_history);
}

// Adds up the stacks that differ only in thread and time, as the other sections have no use for
// those. They have no histories.
profile::Profile without_times(profile::Profile timed) {
  auto rows = std::make_shared<std::deque<profile::Stack::Row>>();
  absl::flat_hash_map<std::tuple<u32, u32, std::string_view>, profile::Stack::Row*> known;
  std::vector<profile::Stack> stacks;
  for (const profile::Stack& stack : timed.stacks) {
    const Sequence chain = stack.recorded_chain();
    profile::Stack::Row*& row =
        known[{timed.contexts[stack.context()].comm, stack.recorded_location(), bytes_of(chain)}];
    if (!row) {
      const size_t header = profile::Stack::kHeaderWords;
      row =
          &rows->emplace_back(profile::Stack::Row{{chain.data() - header, header + chain.size()}});
      stacks.emplace_back(profile::Stack(row), stack.locations());
    }
    row->value.weight += stack.weight();
  }
  timed.stacks = std::move(stacks);
  timed.stack_storage.push_back(std::move(rows));
  return timed;
}

// A second reading has objects of its own, and each would read its debug information once more.
profile::Profile with_objects_of(const profile::Profile& first, profile::Profile second) {
  const auto key_of = [](const symbols::Object& object) {
    return std::tuple(object.identity().path, object.identity().inode, object.build_id().hex());
  };
  std::map<decltype(key_of(*first.objects[0])), const symbols::Object*> known;
  for (const symbols::Object* object : first.objects) {
    if (object->identity().is_placed_by_address() || object->identity().in_kernel()) continue;
    if (const auto [entry, is_new] = known.try_emplace(key_of(*object), object); !is_new)
      entry->second = nullptr;
  }
  absl::flat_hash_map<const symbols::Object*, const symbols::Object*> same;
  std::vector<const symbols::Object*> objects;
  for (const symbols::Object* object : second.objects) {
    const symbols::Object* earlier = known[key_of(*object)];
    objects.push_back(same[object] = earlier ? earlier : object);
  }
  std::vector<profile::Location> locations(second.locations.begin(), second.locations.end());
  for (profile::Location& location : locations)
    location.object = same.try_emplace(location.object, location.object).first->second;
  second.objects = std::move(objects);
  second.locations = std::move(locations);
  return second;
}

class PageReader {
 public:
  PageReader(PageOptions options, Diagnostics& diagnostics, Progress& progress)
      : page_{std::move(options)},
        request_(page_.options.request),
        diagnostics_(diagnostics),
        progress_(progress) {}

  Page read() && {
    const profile::Profile loaded =
        load(request_, profile::TraceView::kInstructions,
             std::bind_front(&PageReader::needs_of, this), diagnostics_, progress_);
    choose_event(loaded);
    if (page_.samples.stacks.empty())
      fail("there are no samples to export from {}",
           request_.paths.size() == 1 ? loaded.inputs[0].name : "the recordings");
    find_branches(loaded);
    if (page_.why_no_timeline.empty()) read_times();
    page_.warnings = diagnostics_.all();
    return std::move(page_);
  }

 private:
  std::string_view why_no_timeline(const stream::Recording& recording) const {
    if (request_.paths.size() > 1) return "Several recordings have no common timeline.";
    if (recording.trace_samples() || recording.header().any_event(&perfdata::Attr::is_exact_count))
      return "Exact counts have no timeline.";
    if (has_branch_stacks(recording) && !request_.can_read_again())
      return "With branch stacks, the timeline takes a second reading, which a pipe does not "
             "allow.";
    return "";
  }

  profile::Needs needs_of(const stream::Recording& recording) {
    std::vector<perfdata::Event>& events = events_by_input_.emplace_back();
    events.assign(recording.header().events.begin(), recording.header().events.end());
    page_.why_no_timeline = why_no_timeline(recording);
    if (page_.why_no_timeline.empty())
      page_.time_quantum = request_.time_quantum = slice_for(request_, recording);
    // Slices of time would multiply the counts of branches.
    is_timed_ =
        page_.why_no_timeline.empty() && !has_branch_stacks(recording) && !recording.second_run();
    return need::kChains | need::kComm | need::kSource | need::kBranchSites | need::kHistories |
           need::kMisses | (is_timed_ ? kForTimeline : 0);
  }

  void choose_event(const profile::Profile& loaded) {
    const std::optional<u32> waits = analysis::event_of_waits(loaded);
    // The page shows waits beside its event, so they are not left out.
    const bool shows_all = waits && std::ranges::count_if(loaded.totals, [](const auto& total) {
                                      return total.samples > 0;
                                    }) == 2;
    Diagnostics unheard;
    page_.samples =
        select_one_event(loaded, page_.options.event, shows_all ? unheard : diagnostics_);
    if (waits) page_.waits = select(loaded, {waits});

    const perfdata::Event& chosen = page_.samples.event();
    const auto is_chosen = [&](const perfdata::Event& event) {
      // The upper half tells the kinds of core apart.
      return event.name == chosen.name ||
             (event.attr.type == chosen.attr.type &&
              static_cast<u32>(event.attr.config) == static_cast<u32>(chosen.attr.config));
    };
    for (const auto& events : events_by_input_)
      page_.inputs_left_out.push_back(events_by_input_.size() > 1 &&
                                      std::ranges::none_of(events, is_chosen));
  }

  void find_branches(const profile::Profile& loaded) {
    if (page_.samples.transfers.empty()) {
      page_.why_no_branches = page_.why_no_histories =
          loaded.transfers.empty()
              ? "No branches were recorded. Record with `backtrail record -b`, which needs no "
                "hardware support, and so also works in a virtual machine."
              : fmt::format(
                    "The event {} has no branches, but another has. Choose that one with "
                    "`--event`.",
                    page_.samples.event().name);
    } else if (request_.itrace || !std::ranges::all_of(loaded.inputs, &profile::Input::is_trace)) {
      page_.histories = page_.samples;
    } else if (!request_.can_read_again()) {
      page_.why_no_histories =
          "A trace's histories take a second reading, which a pipe does not allow. Export from a "
          "file.";
      diagnostics_.warn("a trace from a pipe is read only once, so its histories are left out");
    } else {
      const auto histories =
          load_trace_again(unnamed_request(), page_.samples, profile::TraceView::kHistories,
                           need::kHistories, diagnostics_, progress_);
      if (histories) page_.histories = named_alike(*histories);
    }
  }

  void read_times() {
    if (is_timed_) {
      page_.timed = page_.samples;
      page_.samples = without_times(page_.samples);
      return;
    }
    Diagnostics repeated;
    const profile::Profile timed = load(unnamed_request(), kForTimeline, repeated, progress_);
    page_.timed = select_one_event(named_alike(timed), page_.options.event, repeated);
  }

  // For a second reading, which named_alike() then names.
  profile::Request unnamed_request() const {
    profile::Request request = request_;
    request.code = {};
    request.naming = {.inlines = false};
    return request;
  }

  profile::Profile named_alike(const profile::Profile& second) {
    return symbolized(with_objects_of(page_.samples, second), page_.samples.naming, progress_);
  }

  Page page_;
  profile::Request request_;
  Diagnostics& diagnostics_;
  Progress& progress_;
  std::vector<std::vector<perfdata::Event>> events_by_input_;
  bool is_timed_ = false;
};

}  // namespace

Page read_page(PageOptions options, Diagnostics& diagnostics, Progress& progress) {
  return PageReader(std::move(options), diagnostics, progress).read();
}

}  // namespace bt::web
