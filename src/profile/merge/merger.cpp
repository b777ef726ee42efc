#include "profile/merge/merger.h"

#include <absl/container/flat_hash_set.h>

#include "base/error.h"
#include "base/parallel.h"
#include "base/serial_numbers.h"
#include "base/text.h"
#include "binary/symbols/same_code.h"
#include "formats/perfdata/header.h"

namespace bt::profile {
namespace {

using perfdata::Feature;

using Role = Location::Role;

constexpr size_t kStacksMergedPerTask = 4096;

Input describe(const stream::Recording& recording, Diagnostics& diagnostics) {
  const perfdata::Header& header = recording.header();
  Input input{printable(recording.reader().name())};
  input.written = header.modified;
  input.is_trace = recording.trace_samples();
  input.lost_samples = recording.totals().lost_samples;
  input.duration = recording.totals().span.length();
  input.losses = check_losses(recording);
  try {
    input.host = printable(header.text_feature(Feature::kHostname));
    input.system = printable(header.text_feature(Feature::kOsRelease));
    input.processor = printable(header.text_feature(Feature::kCpuDesc));
    if (ByteReader in = header.feature(Feature::kCmdline); !in.done())
      for (u32 words = in.read<u32>(); words > 0; --words)
        append_item(input.command, printable(perfdata::read_feature_string(in)), " ");
  } catch (const Error&) {
    diagnostics.warn("{}: its description of itself is damaged", input.name);
  }
  return input;
}

// What the event would be called had the kernel been sampled too: "cycles:P" for "cycles:uP".
std::string name_with_kernel(const perfdata::Event& event) {
  std::string name = event.name;
  const size_t colon = name.rfind(':');
  if (!event.attr.is(perfdata::AttrFlag::kExcludeKernel) || colon == std::string::npos) return name;
  const size_t end = std::min(name.find_first_not_of("upPHG", colon + 1), name.size());
  const size_t user = name.find('u', colon);
  if (user >= end || (end < name.size() && name[end] != '/')) return name;
  name.erase(user, 1);
  if (end == colon + 2) name.erase(colon, 1);
  return name;
}

// Empty for an object that is like no other.
std::string key_of(const symbols::Object& object, const symbols::Search& search) {
  const symbols::ObjectIdentity& identity = object.identity();
  if (identity.is_generated()) return "";
  if (identity.kind == symbols::ObjectIdentity::Kind::kMemory) return "memory " + identity.path;
  std::string id = build_id_of(object).hex();
  const bool is_placed =
      identity.kind != symbols::ObjectIdentity::Kind::kKernel || identity.mapped_offset != 0;
  if (!id.empty() && is_placed) {
    id.resize(2 * BuildId::kRecordedSize, '0');
    return fmt::format("build {} {} {}", id, identity.in_kernel(), identity.anchor);
  }
  return fmt::format("path {} {} {} {} {} {}", search.hostname, search.os_release, identity.inode,
                     identity.in_kernel() ? identity.mapped_address : 0, identity.mapped_length,
                     identity.path);
}

int quality_of(const symbols::Object& object) {
  return 4 * object.why_unnamed().empty() + 2 * (object.files().debug != nullptr) +
         (object.files().binary != nullptr);
}

}  // namespace

class Merger::Sums {
 public:
  Sums(size_t recordings, Needs needs, Diagnostics& diagnostics)
      : is_alone_(recordings == 1), needs_(needs), diagnostics_(diagnostics) {}

  void add(std::shared_ptr<const stream::Recording> opened, Samples from) {
    const stream::Recording& recording = *recordings_.emplace_back(std::move(opened));
    Input& input = inputs_.emplace_back(describe(recording, diagnostics_));
    input.is_counted = from.is_counted;
    input.is_modelled = from.is_modelled;
    input.clock = from.clock;
    if (!from.why_no_cycles.empty())
      diagnostics_.warn("{}: Cycles are withheld, as {}", input.name, from.why_no_cycles);
    const std::vector<u32> events = add_events(recording);
    if (is_alone_) return adopt(recording, std::move(from));

    renumber_contexts(recording, events, from.contexts);
    Samples& into = samples_;
    into.totals.resize(events_.size());
    into.branch_totals.resize(events_.size());
    into.pass_totals.resize(events_.size());
    for (size_t event = 0; event < events.size(); ++event) {
      into.totals[events[event]] += from.totals[event];
      into.branch_totals[events[event]] += from.branch_totals[event];
      into.pass_totals[events[event]] += from.pass_totals[event];
    }
    for (const auto& [size, samples] : from.cut_stack_sizes) into.cut_stack_sizes[size] += samples;

    Renumbering numbers{.locations = add_locations(recording, from)};
    for (const Context& context : from.contexts) numbers.contexts.push_back(contexts_(context));
    for (const Edge& edge : from.edges)
      numbers.edges.push_back(edges_({numbers.locations[edge.from], numbers.locations[edge.to]}));
    for (auto [transfer, count] : from.transfers) {
      transfer.context = numbers.contexts[transfer.context];
      transfer.edge = numbers.edges[transfer.edge];
      if (transfer.follows_run()) transfer.previous_edge = numbers.edges[transfer.previous_edge];
      transfers_[transfer] += count;
    }
    for (const Run& run : from.runs)
      runs_[{numbers.locations[run.start], numbers.locations[run.end], run.ends_in_branch}] +=
          run.count;
    for (const auto& [ways, sums] : {std::pair(&from.misses, &misses_), {&from.passes, &passes_}})
      for (const auto& [way, count] : *ways)
        (*sums)[{numbers.contexts[way.context], numbers.edges[way.edge], way.is_taken}] += count;
    for (const auto& [context, location, effort] : from.efforts)
      efforts_[{numbers.contexts[context], numbers.locations[location]}] += effort;
    add_stacks(from, numbers);

    close_unused_recordings();
  }

  Profile finish() {
    if (!is_alone_) gather();
    std::vector<Stack> stacks;
    for (const Stack::Row* row : samples_.stacks.finish()) stacks.emplace_back(row);
    return {.inputs = std::move(inputs_),
            .events = std::move(events_),
            .origins = std::move(origins_.values),
            .objects = std::move(objects_),
            .recordings = std::move(recordings_),
            .has_like_stacks = are_alike_,
            .totals = std::move(samples_.totals),
            .branch_totals = std::move(samples_.branch_totals),
            .pass_totals = std::move(samples_.pass_totals),
            .cut_stack_sizes = std::move(samples_.cut_stack_sizes),
            .contexts = std::move(samples_.contexts),
            .locations = std::move(samples_.locations),
            .edges = std::move(samples_.edges),
            .stacks = std::move(stacks),
            .transfers = std::move(samples_.transfers),
            .runs = std::move(samples_.runs),
            .misses = std::move(samples_.misses),
            .passes = std::move(samples_.passes),
            .efforts = std::move(samples_.efforts),
            .stack_storage = {
                std::make_shared<SequenceTable<StackCounts>>(std::move(samples_.stacks))}};
  }

 private:
  static constexpr u32 kNoBuild = UINT32_MAX;

  // From a part's numbers to the merged ones.
  struct Renumbering {
    std::vector<u32> locations;
    std::vector<u32> contexts;
    std::vector<u32> edges;
  };

  // With nothing to merge, all keeps its numbers, and so do the names of threads.
  void adopt(const stream::Recording& recording, Samples samples) {
    samples_ = std::move(samples);
    for (const symbols::Object& object : recording.machine().objects().all())
      objects_.push_back(&object);
    for (const process::ThreadName& name : recording.machine().names())
      origins_.values.push_back({printable(name.text)});
  }

  void gather() {
    for (const ObjectPool::Member& member : pool_.members()) objects_.push_back(member.object);
    for (auto [build, location] : locations_.values) {
      if (build != kNoBuild) {
        location.object = pool_.members()[build].object;
        if (location.role == Role::kCode) location.offset += pool_.members()[build].base;
      }
      samples_.locations.push_back(location);
    }
    samples_.contexts = std::move(contexts_.values);
    samples_.edges = std::move(edges_.values);
    samples_.transfers.assign(transfers_.begin(), transfers_.end());
    // Runs stand in for the ranges of all transfers, so every input must have them.
    if (std::ranges::all_of(inputs_, &Input::is_counted))
      for (const auto& [run, count] : runs_)
        samples_.runs.push_back({std::get<0>(run), std::get<1>(run), std::get<2>(run), count});
    if (std::ranges::all_of(inputs_, &Input::is_modelled)) {
      samples_.misses.assign(misses_.begin(), misses_.end());
      samples_.passes.assign(passes_.begin(), passes_.end());
    }
    if (std::ranges::all_of(inputs_, [](const Input& input) { return input.clock.has_value(); }))
      for (const auto& [key, effort] : efforts_)
        samples_.efforts.push_back({key.first, key.second, effort});
  }

  // Returns their numbers among all.
  std::vector<u32> add_events(const stream::Recording& recording) {
    std::vector<u32> numbers;
    absl::flat_hash_map<std::string, u32> namesakes;
    const auto& own = recording.header().events;
    for (const perfdata::Event& event : own) {
      // Who may not sample the kernel gets "cycles:u" for "cycles", unless both were asked for.
      std::string name = name_with_kernel(event);
      if (std::ranges::count(own, name, &perfdata::Event::name)) name = event.name;
      // Modelled figures never add up with measured ones, nor exact counts with samples.
      const bool is_exact = event.attr.is_from_trace || event.attr.is_exact_count();
      const u32 number = numbers.emplace_back(event_numbers_({name, namesakes[name]++, is_exact}));
      if (number == events_.size()) {
        perfdata::Event& added = events_.emplace_back(event);
        added.name = printable(event.name);
        added.index = number;
        added.leader = numbers[std::min(event.leader, event.index)];
      }
      if (events_[number].name != printable(event.name) && mixed_events_.insert(number).second) {
        events_[number].name = printable(name);
        diagnostics_.warn("only some of the recordings sample {} in kernel code", printable(name));
      }
      perfdata::Attr& attr = events_[number].attr;
      are_alike_ &= attr.sample_type == event.attr.sample_type &&
                    attr.sample_stack_user == event.attr.sample_stack_user;
      // One recording with call chains or branches is enough for the whole to have some.
      if (event.attr.has_branch_history() && !attr.has_branch_history()) attr = event.attr;
      if (event.attr.has_call_chain() && !attr.has_call_chain())
        attr.sample_type |= perfdata::field::kCallchain;
    }
    return numbers;
  }

  void renumber_contexts(const stream::Recording& recording, std::span<const u32> events,
                         std::span<Context> contexts) {
    u32 input = inputs_.size() - 1;
    if (needs_ & need::kHosts)
      input = first_of_host_.try_emplace(inputs_.back().host, input).first->second;
    if (!(needs_ & (need::kHosts | need::kInputs))) input = 0;
    absl::flat_hash_map<u32, u32> origins;
    for (Context& context : contexts) {
      const auto [origin, is_new] = origins.try_emplace(context.comm);
      if (is_new)
        origin->second = origins_(
            {needs_ & need::kComm ? printable(recording.machine().names()[context.comm].text) : "",
             input});
      context.comm = origin->second;
      context.event = events[context.event];
    }
  }

  std::vector<u32> add_locations(const stream::Recording& recording, const Samples& from) {
    absl::flat_hash_map<const symbols::Object*, u32> builds;
    for (const Location& location : from.locations) builds[location.object] = kNoBuild;
    for (const symbols::Object& object : recording.machine().objects().all())
      if (builds.contains(&object)) builds[&object] = pool_.add(object, recording);
    std::vector<u32> numbers;
    numbers.reserve(from.locations.size());
    for (Location location : from.locations) {
      const symbols::Object* object = std::exchange(location.object, nullptr);
      if (object && location.role == Role::kCode) location.offset -= ObjectPool::base_of(*object);
      numbers.push_back(locations_({builds[object], location}));
    }
    return numbers;
  }

  void add_stacks(Samples& from, const Renumbering& numbers) {
    const std::vector<const Stack::Row*> rows = from.stacks.finish();
    parallel_ranges(rows.size(), kStacksMergedPerTask, [&](size_t begin, size_t end) {
      std::vector<u32> key;
      std::vector<BranchTally> tallies;
      for (size_t i = begin; i < end; ++i) {
        const Stack stack(rows[i]);
        key.assign({numbers.contexts[stack.context()], numbers.locations[stack.location()],
                    static_cast<u32>(stack.history().size())});
        for (const u32 edge : stack.history()) key.push_back(numbers.edges[edge]);
        for (const u32 location : stack.recorded_chain())
          key.push_back(numbers.locations[location]);
        stack.tallies().unpack(tallies);
        samples_.stacks.update(key, [&](StackCounts& counts) {
          counts.weight += stack.weight();
          if (!tallies.empty()) counts.tallies.add(tallies);
        });
      }
    });
  }

  void close_unused_recordings() {
    absl::flat_hash_set<const stream::Recording*> used{recordings_[0].get()};
    for (const ObjectPool::Member& member : pool_.members()) used.insert(member.owner);
    std::erase_if(recordings_, [&](const auto& each) { return !used.contains(each.get()); });
  }

  const bool is_alone_;
  const Needs needs_;
  Diagnostics& diagnostics_;
  std::vector<std::shared_ptr<const stream::Recording>> recordings_;
  std::vector<Input> inputs_;
  std::vector<perfdata::Event> events_;
  std::vector<const symbols::Object*> objects_;
  Samples samples_;
  bool are_alike_ = true;
  ObjectPool pool_;
  absl::flat_hash_map<std::string, u32> first_of_host_;
  SerialNumbers<std::tuple<std::string, u32, bool>>
      event_numbers_;                      // with the count of earlier namesakes
  absl::flat_hash_set<u32> mixed_events_;  // sampled with the kernel and without
  SerialNumbers<Origin> origins_;
  SerialNumbers<Context> contexts_;
  SerialNumbers<std::pair<u32, Location>> locations_;  // by build, in place of an object
  SerialNumbers<Edge> edges_;
  absl::flat_hash_map<Transfer, u64> transfers_;
  absl::flat_hash_map<std::tuple<u32, u32, bool>, u64> runs_;
  absl::flat_hash_map<Way, u64> misses_;
  absl::flat_hash_map<Way, u64> passes_;
  absl::flat_hash_map<std::pair<u32, u32>, Effort> efforts_;  // by context and location
};

Merger::Merger(size_t recordings, Needs needs, Diagnostics& diagnostics)
    : sums_(std::make_unique<Sums>(recordings, needs, diagnostics)) {}

Merger::~Merger() = default;

void Merger::add(std::shared_ptr<const stream::Recording> recording, Samples samples) {
  sums_->add(std::move(recording), std::move(samples));
}

Profile Merger::finish() { return sums_->finish(); }

u64 ObjectPool::base_of(const symbols::Object& object) {
  return object.identity().kind == symbols::ObjectIdentity::Kind::kKernel
             ? object.identity().mapped_offset
             : 0;
}

u32 ObjectPool::add(const symbols::Object& object, const stream::Recording& owner) {
  std::string key = key_of(object, owner.machine().objects().search());
  const auto has_other_code = [&](const Member& member) {
    const symbols::ElfFile* own = object.files().binary;
    const symbols::ElfFile* theirs = member.object->files().binary;
    return own && theirs && !have_same_code(*own, *theirs);
  };
  while (numbers_.contains(key) && has_other_code(members_[numbers_.at(key)])) key += '+';
  u32 number = members_.size();
  if (!key.empty()) number = numbers_.try_emplace(key, number).first->second;
  if (number == members_.size()) members_.emplace_back();
  if (const int quality = quality_of(object); quality > members_[number].quality)
    members_[number] = {&object, &owner, base_of(object), quality};
  return number;
}

}  // namespace bt::profile
