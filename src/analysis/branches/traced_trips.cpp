#include "analysis/branches/traced_trips.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/byte_reader.h"
#include "profile/collect/stored_samples.h"
#include "replay/stream/trace_cache.h"
#include "replay/trace/trace.h"

namespace bt::analysis {
namespace {

// What passing one edge of the code means to one loop.
struct LoopEvent {
  enum class Kind : u8 { kEnter, kGoRound, kLeave, kLeaveBeforeBody };

  u32 loop;
  Kind kind;
};

// The loops of one binary, by address.
class LoopIndex {
 public:
  void add(u32 number, const MachineLoop& loop) {
    boundaries_.insert(loop.header);
    for (const auto& [start, end] : loop.body) {
      boundaries_.insert({start, end});
      for (u64 line = start / kLineSize; line <= (end - 1) / kLineSize; ++line)
        by_line_[line].emplace(number, &loop);
    }
  }

  // `from` is empty for an edge from outside the binary, or from a caller.
  void add_edge(std::optional<u64> from, std::optional<u64> to,
                std::vector<LoopEvent>& events) const {
    using enum LoopEvent::Kind;
    for_loops_at(from, [&](u32 number, const MachineLoop& loop) {
      if (to && loop.contains(*to)) return;
      const bool at_top =
          !loop.is_tested_at_bottom && *from - loop.header < loop.header_end - loop.header;
      events.push_back({number, at_top ? kLeaveBeforeBody : kLeave});
    });
    for_loops_at(to, [&](u32 number, const MachineLoop& loop) {
      if (*to == loop.header)
        events.push_back({number, from && loop.contains(*from) ? kGoRound : kEnter});
    });
  }

  void add_straight_code(u64 first, u64 last, std::vector<LoopEvent>& events) const {
    for (auto it = boundaries_.upper_bound(first); it != boundaries_.end() && *it <= last; ++it)
      add_edge(*it - 1, *it, events);
  }

 private:
  static constexpr u64 kLineSize = 256;

  template <class Visit>
  void for_loops_at(std::optional<u64> address, const Visit& visit) const {
    const auto near = address ? by_line_.find(*address / kLineSize) : by_line_.end();
    if (near == by_line_.end()) return;
    for (const auto& [number, loop] : near->second)
      if (loop->contains(*address)) visit(number, *loop);
  }

  std::set<u64> boundaries_;
  absl::flat_hash_map<u64, std::map<u32, const MachineLoop*>> by_line_;
};

std::string key_of_binary(const symbols::Object& object) {
  const BuildId id = object.build_id();
  return id.empty() ? object.identity().path : id.hex();
}

class TripCounter {
 public:
  explicit TripCounter(std::span<const MachineLoop* const> loops) : counts_(loops.size()) {
    for (u32 number = 0; number < loops.size(); ++number)
      indices_[key_of_binary(*loops[number]->object)].add(number, *loops[number]);
  }

  void add(const trace::ThreadStretch& stretch) {
    if (const std::pair<i32, u64> version(stretch.context.pid, stretch.thread.user.version());
        version != version_) {
      version_ = version;
      ++view_;
    }
    Thread& thread = threads_[stretch.context.tid];
    thread.open.resize(counts_.size());
    if (!thread.position) thread.position = stretch.start;
    for (const trace::Branch& branch : stretch.branches) {
      const u64 start = std::exchange(thread.position, branch.ends ? 0 : branch.to);
      if (!start || !branch.from) continue;
      Known& known = known_[(start * 31 + branch.from * 5 + branch.to) % kKnownRuns];
      if (known.start != start || known.from != branch.from || known.to != branch.to ||
          known.view != view_) [[unlikely]]
        known = look_up(stretch.thread, start, branch);
      for (u32 i = known.first_event; i < known.end_event; ++i) apply(events_[i], thread);
    }
    if (stretch.gap) thread = {};
  }

  // Each loop's number, a number of trips, and how often that was seen; in LEB128.
  std::string answer() const {
    std::string out;
    for (u64 loop = 0; loop < counts_.size(); ++loop)
      for (const auto& [trips, times] : counts_[loop])
        for (const u64 number : {loop, trips, times}) write_uleb(std::back_inserter(out), number);
    return out;
  }

 private:
  static constexpr size_t kMostEvents = 1 << 20;
  static constexpr size_t kKnownRuns = 1 << 16;

  struct Thread {
    u64 position = 0;
    std::vector<std::vector<u64>> open;  // for each loop, the trips of each call that is in it
  };
  // Straight code and the branch that ends it.
  struct Known {
    u64 start = 0;
    u64 from = 0;
    u64 to = 0;
    u64 view = 0;
    u32 first_event = 0;
    u32 end_event = 0;
  };

  std::pair<const LoopIndex*, u64> locate(const process::ThreadView& thread, u64 address) {
    const process::Mapping* mapping = thread.find_anywhere(address);
    if (!mapping) return {};
    const auto [index, is_new] = by_object_.try_emplace(mapping->object);
    if (is_new) {
      const auto found = indices_.find(key_of_binary(*mapping->object));
      index->second = found == indices_.end() ? nullptr : &found->second;
    }
    return {index->second,
            index->second ? mapping->object->address_of(mapping->offset_of(address)) : 0};
  }

  Known look_up(const process::ThreadView& thread, u64 start, const trace::Branch& branch) {
    if (events_.size() > kMostEvents) {
      events_.clear();
      ++view_;
    }
    Known known{start, branch.from, branch.to, view_, static_cast<u32>(events_.size())};
    const auto [here, from] = locate(thread, branch.from);
    if (here && branch.from - start <= from)
      here->add_straight_code(from - (branch.from - start), from, events_);
    if (branch.to && branch.cause == trace::Branch::Cause::kInstruction && !branch.is_return()) {
      const auto [there, to] = locate(thread, branch.to);
      const bool stays = here == there && !branch.is_call();
      if (here && !branch.is_call())
        here->add_edge(from, stays ? std::optional(to) : std::nullopt, events_);
      if (there && !stays) there->add_edge(std::nullopt, to, events_);
    }
    known.end_event = events_.size();
    return known;
  }

  void apply(LoopEvent event, Thread& thread) {
    using enum LoopEvent::Kind;
    std::vector<u64>& open = thread.open[event.loop];
    if (event.kind == kEnter) return open.push_back(1);
    if (open.empty()) return;  // the trace began inside it
    if (event.kind == kGoRound) return void(++open.back());
    ++counts_[event.loop][open.back() - (event.kind == kLeaveBeforeBody)];
    open.pop_back();
  }

  std::map<std::string, LoopIndex> indices_;
  absl::flat_hash_map<const symbols::Object*, const LoopIndex*> by_object_;
  std::pair<i32, u64> version_;
  u64 view_ = 1;
  std::vector<Known> known_ = std::vector<Known>(kKnownRuns);
  std::vector<LoopEvent> events_;
  absl::flat_hash_map<i32, Thread> threads_;
  std::vector<absl::flat_hash_map<u64, u64>> counts_;
};

std::string question_about(std::span<const MachineLoop* const> loops,
                           const profile::SampleFilter& filter) {
  std::string question = "trips " + profile::question_of(filter);
  for (const MachineLoop* loop : loops) {
    const auto& [object, header, header_end, closing_branch, body, is_tested_at_bottom] = *loop;
    question += fmt::format(" {} {} {} {} {}", key_of_binary(*object), header, header_end, body,
                            is_tested_at_bottom);
  }
  return question;
}

std::string walk_for_trips(trace::Trace& trace, const profile::SampleFilter& filter,
                           std::span<const MachineLoop* const> loops, Progress& progress) {
  progress.begin("Counting trips");
  TripCounter counter(loops);
  for (trace::ThreadStretch stretch; trace.next(stretch); progress.set(trace.progress())) {
    const trace::Context& moment = stretch.context;
    const perfdata::SampleIdentity who{moment.pid, moment.tid, moment.cpu, moment.time};
    if (filter.covers_moment(who) && filter.covers_thread(who, stretch.thread.name->text))
      counter.add(stretch);
  }
  return counter.answer();
}

}  // namespace

void count_traced_trips(stream::Recording& recording, const profile::SampleFilter& filter,
                        std::span<const MachineLoop* const> loops,
                        std::span<TripDistribution> distributions, Progress& progress) {
  trace::Trace& trace = recording.read_trace(progress);
  const auto cache = stream::TraceCache::of(recording, question_about(loops, filter));
  std::optional<std::string> answer = cache ? cache->load() : std::nullopt;
  if (!answer) {
    answer = walk_for_trips(trace, filter, loops, progress);
    if (cache) cache->store(*answer);
  }
  for (ByteReader in(as_bytes(*answer)); !in.done();) {
    const u64 loop = in.uleb();
    const u64 trips = in.uleb();
    distributions[loop].times[trips] += in.uleb();
  }
}

}  // namespace bt::analysis
