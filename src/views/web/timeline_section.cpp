// The page narrows its figures to a stretch of time by itself. For that it gets every distinct
// stack, as one tree, and what each weighs in each thread and slice of time.
#include "base/parallel.h"
#include "views/web/sections.h"

namespace bt::web {
namespace {

constexpr u64 kMostSlices = 400;
constexpr size_t kMostTracks = 200;
// Of nodes and weights together. Each takes some bytes of the page.
constexpr size_t kMostTimelineItems = 4'000'000;

struct Track {
  i32 tid = 0;
  std::string name;
  u64 period = 0;
};

// Heaviest first. The lightest of very many threads share the last.
class Tracks {
 public:
  explicit Tracks(const profile::Profile& profile) {
    std::map<i32, std::map<std::string_view, u64>> periods;
    std::vector<u64> by_context(profile.contexts.size());
    for (const profile::Stack& stack : profile.stacks)
      by_context[stack.context()] += stack.weight().period;
    for (u32 context = 0; context < by_context.size(); ++context)
      if (by_context[context])
        periods[profile.contexts[context].tid][profile.origin_of(context).comm] +=
            by_context[context];
    for (const auto& [tid, by_name] : periods) {
      const auto longest =
          std::ranges::max_element(by_name, {}, [](auto& it) { return it.second; });
      Track& track = tracks_.emplace_back(Track{tid, std::string(longest->first)});
      for (const auto& [name, period] : by_name) track.period += period;
    }
    std::ranges::stable_sort(tracks_, std::greater(), &Track::period);
    for (size_t i = 0; i < tracks_.size(); ++i) numbers_[tracks_[i].tid] = std::min(i, kMostTracks);
    if (tracks_.size() <= kMostTracks + 1) return;
    tracks_[kMostTracks] = {-1, fmt::format("{} more threads", tracks_.size() - kMostTracks)};
    tracks_.resize(kMostTracks + 1);
  }

  const std::vector<Track>& all() const { return tracks_; }
  u32 number_of(i32 tid) const { return numbers_.at(tid); }

 private:
  std::vector<Track> tracks_;
  absl::flat_hash_map<i32, u32> numbers_;
};

// The sorted stacks as a tree, each node before those that it calls.
struct StackTree {
  std::vector<u32> names;
  std::vector<u32> depths;                          // from 1
  absl::flat_hash_map<std::string_view, u32> ends;  // each stack's innermost node

  explicit StackTree(const analysis::SpelledStacks& stacks) {
    Sequence previous;
    for (const auto* row : stacks.rows()) {
      const Sequence words = row->sequence;
      for (size_t i = std::ranges::mismatch(words, previous).in1 - words.begin(); i < words.size();
           ++i) {
        names.push_back(words[i]);
        depths.push_back(i + 1);
      }
      ends[bytes_of(words)] = names.size() - 1;
      previous = words;
    }
  }
};

struct TimedWeight {
  u32 track = 0;
  u32 slice = 0;
  u32 node = 0;
  profile::Weight weight;

  auto cell() const { return std::pair(track, slice); }
  auto key() const { return std::tuple(track, slice, node); }
};

// Sorted, with each key once.
void merge_weights(std::vector<TimedWeight>& weights) {
  std::erase_if(weights, [](const TimedWeight& each) { return !each.weight.period; });
  std::ranges::sort(weights, {}, &TimedWeight::key);
  size_t kept = 0;
  for (const TimedWeight& each : weights) {
    if (kept && weights[kept - 1].key() == each.key())
      weights[kept - 1].weight += each.weight;
    else
      weights[kept++] = each;
  }
  weights.resize(kept);
}

void write_weights(std::span<const TimedWeight> weights, JsonWriter& json) {
  json.key("cells").begin_array();
  while (!weights.empty()) {
    const auto end = std::ranges::upper_bound(weights, weights[0].cell(), {}, &TimedWeight::cell);
    const std::span cell(weights.begin(), end);
    json.begin_object().member("track", cell[0].track).member("slice", cell[0].slice);
    u32 previous = 0;
    const auto step = [&](const TimedWeight& it) {
      return it.node - std::exchange(previous, it.node);
    };
    write_column("steps", cell, step, json);
    write_column(
        "periods", cell, [](const TimedWeight& it) { return it.weight.period; }, json);
    write_column(
        "samples", cell, [](const TimedWeight& it) { return it.weight.samples; }, json);
    json.end_object();
    weights = weights.subspan(cell.size());
  }
  json.end_array();
}

}  // namespace

void write_timeline(const Page& page, const profile::Profile& timed, size_t which,
                    FlameWriter& flames, JsonWriter& json) {
  const auto leave_out = [&](std::string_view why) {
    json.member("whyNoTimeline", why).key("timeline").null();
  };
  if (!page.timed || timed.stacks.empty()) return leave_out(page.why_no_timeline);
  const auto time_of = [&](const profile::Stack& stack) {
    return timed.contexts[stack.context()].time;
  };
  const auto [earliest, latest] = std::ranges::minmax(timed.stacks, {}, time_of);
  const u64 first = time_of(earliest);
  const u64 last = time_of(latest);
  perfdata::TimeSpan real;
  real.add(last);
  if (!timed.event().attr.samples(perfdata::field::kTime) || (last && real.empty()))
    return leave_out("The samples do not hold their time, so there is no timeline.");
  u64 quantum = page.time_quantum;
  while (last / quantum - first / quantum >= kMostSlices) quantum *= 2;

  const analysis::SpelledStacks stacks = flames.table().stacks(which);
  const StackTree tree(stacks);
  const Tracks tracks(timed);
  std::vector<TimedWeight> weights(timed.stacks.size());
  parallel_ranges(weights.size(), 2048, [&](size_t begin, size_t end) {
    std::vector<u32> words;
    for (size_t i = begin; i < end; ++i) {
      const profile::Stack& stack = timed.stacks[i];
      if (!stack.weight().period) continue;
      flames.table().spell(which, stack, false, words);
      weights[i] = {tracks.number_of(timed.contexts[stack.context()].tid),
                    static_cast<u32>(time_of(stack) / quantum - first / quantum),
                    tree.ends.at(bytes_of(words)), stack.weight()};
    }
  });
  merge_weights(weights);
  if (weights.size() + tree.names.size() > kMostTimelineItems)
    return leave_out(
        "There are too many stacks for a timeline. Export a part, with `--time` or `--tid`.");

  json.member("whyNoTimeline", "").key("timeline").begin_object().member("quantum", quantum);
  json.member("firstSlice", first / quantum).member("slices", last / quantum - first / quantum + 1);
  json.key("tracks").begin_array();
  for (const Track& track : tracks.all())
    json.begin_object().member("tid", track.tid).member("name", track.name).end_object();
  json.end_array().key("depths").array(tree.depths);
  write_column(
      "names", tree.names, [&](u32 name) { return flames.number_of(name); }, json);
  write_weights(weights, json);
  json.end_object();
}

}  // namespace bt::web
