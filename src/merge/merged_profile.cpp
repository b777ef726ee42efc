#include "merge/merged_profile.h"

#include <absl/container/flat_hash_set.h>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "merge/object_pool.h"
#include "perfdata/features.h"

namespace bt::merge {
namespace {

using perfdata::Feature;
using profile::Profile;
using profile::Recording;
using Role = profile::Location::Role;

// Each recording is read by all threads. Several at once fill the gaps of their serial parts.
constexpr size_t kMostAtOnce = 4;
constexpr size_t kStacksMergedPerTask = 4096;

struct Part {
  std::unique_ptr<Recording> recording;
  Profile profile;
  bool has_comms = false;
};

Input describe(const Recording& recording) {
  const perfdata::Header& header = recording.header();
  Input input{printable(recording.reader().name())};
  input.written = header.modified;
  input.is_trace = recording.trace_samples();
  try {
    input.host = printable(header.text_feature(Feature::kHostname));
    input.system = printable(header.text_feature(Feature::kOsRelease));
    input.processor = printable(header.text_feature(Feature::kCpuDesc));
    if (ByteReader in = header.feature(Feature::kSampleTime); in.remaining() >= 16) {
      const u64 first = in.read<u64>();
      input.duration = std::max(first, in.read<u64>()) - first;
    }
    if (ByteReader in = header.feature(Feature::kCmdline); !in.done())
      for (u32 words = in.read<u32>(); words > 0; --words)
        input.command.append(input.command.empty() ? "" : " ")
            .append(printable(perfdata::read_feature_string(in)));
  } catch (const Error&) {
    warn("{}: its description of itself is damaged", input.name);
  }
  return input;
}

// Gives equal values one number, in the order of their first appearance.
template <class T>
class Numbering {
 public:
  u32 operator()(const T& value) {
    const auto [entry, is_new] = numbers_.try_emplace(value, values.size());
    if (is_new) values.push_back(value);
    return entry->second;
  }

  std::vector<T> values;

 private:
  absl::flat_hash_map<T, u32> numbers_;
};

class Merger {
 public:
  explicit Merger(MergeOptions::Apart apart) : apart_(apart) {}

  // With nothing to merge, only the contexts change.
  MergedProfile adopt(Part part) {
    introduce(part);
    for (const symbols::Object& object : part.recording->machine().objects().all())
      merged_.objects.push_back(&object);
    merged_.profile = std::move(part.profile);
    merged_.recordings.push_back(std::move(part.recording));
    merged_.origins = std::move(origins_.values);
    return std::move(merged_);
  }

  void add(Part part) {
    const std::vector<u32> events = introduce(part);
    const Profile& from = part.profile;
    Profile& into = merged_.profile;
    into.totals.resize(merged_.events.size());
    into.branch_totals.resize(merged_.events.size());
    for (size_t event = 0; event < events.size(); ++event) {
      into.totals[events[event]] += from.totals[event];
      into.branch_totals[events[event]] += from.branch_totals[event];
    }
    for (const auto& [size, samples] : from.cut_stack_sizes) into.cut_stack_sizes[size] += samples;

    Renumbering numbers{.locations = add_locations(part)};
    for (const profile::Context& context : from.contexts)
      numbers.contexts.push_back(contexts_(context));
    for (const profile::Edge& edge : from.edges)
      numbers.edges.push_back(edges_({numbers.locations[edge.from], numbers.locations[edge.to]}));
    for (auto [transfer, count] : from.transfers) {
      transfer.context = numbers.contexts[transfer.context];
      transfer.edge = numbers.edges[transfer.edge];
      if (transfer.previous_edge != profile::Transfer::kNoEdge)
        transfer.previous_edge = numbers.edges[transfer.previous_edge];
      transfers_[transfer] += count;
    }
    for (const profile::Run& run : from.runs)
      runs_[{numbers.locations[run.start], numbers.locations[run.end], run.ends_in_branch}] +=
          run.count;
    add_stacks(from, numbers);
    merged_.recordings.push_back(std::move(part.recording));
    close_unused_recordings();
  }

  MergedProfile finish() {
    Profile& profile = merged_.profile;
    for (const ObjectPool::Member& member : pool_.members())
      merged_.objects.push_back(member.object);
    for (auto [build, location] : locations_.values) {
      if (build != kNoBuild) {
        location.object = pool_.members()[build].object;
        if (location.role == Role::kCode) location.offset += pool_.members()[build].base;
      }
      profile.locations.push_back(location);
    }
    // It tells the doctor how the stacks were recorded, so it must speak for all.
    if (are_alike_) profile.recording = merged_.recordings[0].get();
    profile.contexts = std::move(contexts_.values);
    profile.edges = std::move(edges_.values);
    profile.transfers.assign(transfers_.begin(), transfers_.end());
    // Runs stand in for the ranges of all transfers, so every input must have them.
    if (std::ranges::all_of(merged_.inputs, &Input::is_trace))
      for (const auto& [run, count] : runs_)
        profile.runs.push_back({std::get<0>(run), std::get<1>(run), std::get<2>(run), count});
    for (const profile::Stack::Row* row : profile.stack_storage.finish())
      profile.stacks.emplace_back(row);
    merged_.origins = std::move(origins_.values);
    return std::move(merged_);
  }

 private:
  static constexpr u32 kNoBuild = UINT32_MAX;

  // From a part's numbers to the merged ones.
  struct Renumbering {
    std::vector<u32> locations;
    std::vector<u32> contexts;
    std::vector<u32> edges;
  };

  bool is_like_first(const perfdata::Event& event, u32 number) const {
    const auto& first = merged_.recordings[0]->header().events;
    return number < first.size() && first[number].attr.sample_type == event.attr.sample_type &&
           first[number].attr.sample_stack_user == event.attr.sample_stack_user;
  }

  // Points the part's contexts at the merged events and origins. Returns its events' numbers.
  std::vector<u32> introduce(Part& part) {
    u32 input = merged_.inputs.size();
    merged_.inputs.push_back(describe(*part.recording));
    if (apart_ == MergeOptions::Apart::kNothing) input = 0;
    if (apart_ == MergeOptions::Apart::kHosts)
      input = first_of_host_.try_emplace(merged_.inputs.back().host, input).first->second;

    std::vector<u32> events;
    absl::flat_hash_map<std::string, u32> namesakes;
    for (const perfdata::Event& event : part.recording->header().events) {
      events.push_back(events_({event.name, namesakes[event.name]++}));
      are_alike_ &= merged_.recordings.empty() || is_like_first(event, events.back());
      if (events.back() == merged_.events.size())
        merged_.events.push_back({printable(event.name), event.attr});
      // One recording with call chains or branches is enough for the whole to have some.
      perfdata::Attr& attr = merged_.events[events.back()].attr;
      if (event.attr.has_branch_history() && !attr.has_branch_history()) attr = event.attr;
      if (event.attr.has_call_chain()) attr.sample_type |= perfdata::field::kCallchain;
    }
    absl::flat_hash_map<u32, u32> origins;
    for (profile::Context& context : part.profile.contexts) {
      const auto [origin, is_new] = origins.try_emplace(context.comm);
      if (is_new)
        origin->second = origins_(
            {part.has_comms ? printable(part.recording->machine().name(context.comm)) : "", input});
      context.comm = origin->second;
      context.event = events[context.event];
    }
    return events;
  }

  std::vector<u32> add_locations(const Part& part) {
    absl::flat_hash_map<const symbols::Object*, u32> builds;
    for (const profile::Location& location : part.profile.locations)
      builds[location.object] = kNoBuild;
    for (const symbols::Object& object : part.recording->machine().objects().all())
      if (builds.contains(&object)) builds[&object] = pool_.add(object, *part.recording);
    std::vector<u32> numbers;
    numbers.reserve(part.profile.locations.size());
    for (profile::Location location : part.profile.locations) {
      const symbols::Object* object = std::exchange(location.object, nullptr);
      if (object && location.role == Role::kCode) location.offset -= ObjectPool::base_of(*object);
      numbers.push_back(locations_({builds[object], location}));
    }
    return numbers;
  }

  void add_stacks(const Profile& from, const Renumbering& numbers) {
    parallel_ranges(from.stacks.size(), kStacksMergedPerTask, [&](size_t begin, size_t end) {
      std::vector<u32> key;
      std::vector<profile::BranchTally> tallies;
      for (const profile::Stack& stack : std::span(from.stacks).subspan(begin, end - begin)) {
        key.assign({numbers.contexts[stack.context()], numbers.locations[stack.location()],
                    static_cast<u32>(stack.history().size())});
        for (const u32 edge : stack.history()) key.push_back(numbers.edges[edge]);
        for (const u32 location : stack.chain()) key.push_back(numbers.locations[location]);
        stack.tallies().unpack(tallies);
        merged_.profile.stack_storage.update(key, [&](profile::StackCounts& counts) {
          counts.weight += stack.weight();
          if (!tallies.empty()) counts.tallies.add(tallies);
        });
      }
    });
  }

  void close_unused_recordings() {
    absl::flat_hash_set<const Recording*> used{merged_.recordings[0].get()};
    for (const ObjectPool::Member& member : pool_.members()) used.insert(member.owner);
    std::erase_if(merged_.recordings, [&](const auto& each) { return !used.contains(each.get()); });
  }

  const MergeOptions::Apart apart_;
  MergedProfile merged_;
  bool are_alike_ = true;
  ObjectPool pool_;
  absl::flat_hash_map<std::string, u32> first_of_host_;
  Numbering<std::pair<std::string, u32>> events_;  // with the count of earlier namesakes
  Numbering<Origin> origins_;
  Numbering<profile::Context> contexts_;
  Numbering<std::pair<u32, profile::Location>> locations_;  // by build, in place of an object
  Numbering<profile::Edge> edges_;
  absl::flat_hash_map<profile::Transfer, u64> transfers_;
  absl::flat_hash_map<std::tuple<u32, u32, bool>, u64> runs_;
};

}  // namespace

MergedProfile read_merged(std::span<const std::string> paths, const MergeOptions& options,
                          Progress& progress) {
  Merger merger(options.apart);
  const size_t at_once = std::min<size_t>(kMostAtOnce, thread_count());
  for (size_t first = 0; first < paths.size(); first += at_once) {
    std::vector<Part> parts(std::min(at_once, paths.size() - first));
    std::vector<profile::CollectOptions> plans;
    for (size_t i = 0; i < parts.size(); ++i) {
      parts[i].recording =
          std::make_unique<Recording>(paths[first + i], options.search, options.trace);
      plans.push_back(options.plan(*parts[i].recording));
      parts[i].has_comms = plans[i].comm;
      // Most objects of a later recording give way to those of the first.
      plans[i].prepares_debug_info &= first + i == 0;
    }
    // Not parallel_for: it would bar these threads from the background tasks that they wait for.
    size_t started = 0;
    run_pipeline([&](size_t) { return started++ < parts.size(); },
                 [&](size_t i) {
                   parts[i].profile = profile::collect(*parts[i].recording, plans[i], progress);
                 },
                 [](size_t) {});
    for (Part& part : parts) {
      options.inspect(*part.recording);
      if (paths.size() == 1) return merger.adopt(std::move(part));
      merger.add(std::move(part));
    }
  }
  return merger.finish();
}

}  // namespace bt::merge
