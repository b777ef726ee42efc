// The histories of the hottest lines, as `report --branch-history` merges them. Here a tree forks
// only between whole branches, so that the ways at each step add up.
#include "analysis/branches/straight_runs.h"
#include "analysis/report/labeller.h"
#include "base/serial_numbers.h"
#include "base/text.h"
#include "views/text/figures.h"
#include "views/web/sections.h"

namespace bt::web {
namespace {

constexpr size_t kMostWalks = 50;
// As shares of a line's samples: the least for a second way at a fork, and for any way at all.
constexpr double kLeastFork = 0.02;
constexpr double kLeastWay = 0.0002;

using Stacks = std::vector<const profile::Stack*>;

// Samples that are alike so far.
struct Bundle {
  Stacks stacks;
  profile::Weight weight;

  void add(const profile::Stack* stack) {
    stacks.push_back(stack);
    weight += stack->weight();
  }
};

// Ordered by key where they weigh the same.
template <class Key>
std::vector<std::pair<Key, Bundle>> heaviest_first(std::map<Key, Bundle> bundles) {
  std::vector<std::pair<Key, Bundle>> sorted(std::make_move_iterator(bundles.begin()),
                                             std::make_move_iterator(bundles.end()));
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const auto& each) { return each.second.weight.period; });
  return sorted;
}

std::string branch_in_words(const profile::BranchTally& tally) {
  std::string words;
  const auto add = [&](const std::string& item) { append_item(words, item, " · "); };
  const auto share = [](u64 part, u64 whole) {
    return text::share_text(profile::ratio(part, whole));
  };
  const auto cycles = [](std::optional<double> mean) {
    const std::string number = text::rounded_text(mean);
    return number == "0" ? "under a cycle" : number + (number == "1" ? " cycle" : " cycles");
  };
  if (tally.mispredicted)
    add(text::marked(share(tally.mispredicted, tally.mispredicted + tally.predicted),
                     tally.modelled) +
        " mispredicted");
  if (const double misses = profile::ratio(tally.passed_mispredicted, tally.executions).value_or(0);
      misses >= 0.005)
    add(fmt::format("{:.2f}* misses among the branches passed on the way", misses));
  if (tally.aborts) add(counted(tally.aborts, "aborted transaction"));
  if (tally.timed) add(cycles(tally.mean_cycles()) + " since the branch before");
  if (tally.removed_loops) add("ends a round of a loop, whose repeats are shown once");
  if (tally.timed_iterations) add(cycles(tally.cycles_per_iteration()) + " a round");
  return words;
}

class WalkWriter {
 public:
  WalkWriter(const profile::Profile& profile, SharedTables& tables, JsonWriter& json)
      : profile_(profile), runs_(profile), tables_(tables), json_(json) {
    const analysis::Labeller labeller(profile, {.full_paths = true, .is_uniform = true});
    SerialNumbers<analysis::Label> labels;
    std::vector<u32> numbers;
    std::vector<u32> examples;
    for (u32 location = 0; location < profile.locations.size(); ++location) {
      analysis::Label label = labeller.chain_node(frame_at(location), true);
      label.inlined = false;  // a branch's end is a line, however that line was compiled
      const u32 number = numbers.emplace_back(labels(label));
      if (number == examples.size()) examples.push_back(location);
      if (analysis::is_better_example(profile, frame_at(location), frame_at(examples[number])))
        examples[number] = location;
    }
    const analysis::Vocabulary vocabulary{profile};
    std::vector<u32> order(examples.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](u32 a, u32 b) {
      return vocabulary.compare(labels.values[a], labels.values[b]) < 0;
    });
    std::vector<u32> ranks(order.size());
    for (const u32 number : order) {
      ranks[number] = ends_.size();
      ends_.emplace_back(labels.values[number], examples[number]);
    }
    for (const u32 number : numbers) end_at_.push_back(ranks[number]);
  }

  void write(const names::CodeFilter& filter) {
    const std::vector<bool> covered = frames_covered(profile_, filter);
    std::map<u32, Bundle> lines;
    for (const profile::Stack& stack : profile_.stacks)
      if (covered[profile_.frame_at(stack.location())])
        lines[end_at_[stack.location()]].add(&stack);
    size_t written = 0;
    for (const auto& [end, line] : heaviest_first(std::move(lines))) {
      if (std::ranges::all_of(line.stacks, [](auto* stack) { return stack->history().empty(); }))
        continue;
      whole_ = static_cast<double>(line.weight.period);
      json_.begin_object().member("place", place_of(end)).member("samples", line.weight.samples);
      write_ways(line, 0);
      json_.end_object();
      if (++written == kMostWalks) return;
    }
  }

 private:
  // Whether unrecorded branches came after it; its target; its source.
  using Step = std::tuple<bool, u32, u32>;

  const profile::Frame& frame_at(u32 location) const {
    return profile_.frames[profile_.frame_at(location)];
  }

  u32 place_of(u32 end) {
    const auto& [label, location] = ends_[end];
    analysis::CodePlace place = analysis::code_place_of(profile_, frame_at(location));
    place.inlined = false;
    std::string name = analysis::Vocabulary{profile_}.text(label);
    if (label.form == analysis::Label::Form::kAddress) name += " in " + place.object_name;
    return tables_.place(place, SharedTables::kManyLines, name);
  }

  Step step_of(const profile::Stack& stack, size_t depth) {
    const profile::Edge& edge = profile_.edges[stack.history()[depth]];
    const bool precedes_gap =
        depth > 0 && !runs_.connects(edge.to, profile_.edges[stack.history()[depth - 1]].from);
    return {precedes_gap, end_at_[edge.to], end_at_[edge.from]};
  }

  // The commonest way is followed to its end, unless it becomes very rare.
  void write_ways(const Bundle& bundle, size_t depth) {
    u64 ending = 0;
    std::map<Step, Bundle> ways;
    for (const profile::Stack* stack : bundle.stacks) {
      if (stack->history().size() > depth)
        ways[step_of(*stack, depth)].add(stack);
      else
        ending += stack->weight().period;
    }
    json_.member("total", bundle.weight.period).member("ending", ending).key("ways").begin_array();
    double least = kLeastWay;
    for (const auto& [step, way] : heaviest_first(std::move(ways))) {
      if (static_cast<double>(way.weight.period) < std::exchange(least, kLeastFork) * whole_) break;
      const auto [precedes_gap, to, from] = step;
      json_.begin_object().member("from", place_of(from)).member("to", place_of(to));
      json_.member("precedesGap", precedes_gap);
      json_.member("notes", tables_.text(branch_in_words(tally_of(way.stacks, depth))));
      write_ways(way, depth + 1);
      json_.end_object();
    }
    json_.end_array();
  }

  profile::BranchTally tally_of(const Stacks& stacks, size_t depth) {
    profile::BranchTally sum;
    for (const profile::Stack* stack : stacks) {
      stack->tallies().unpack(tallies_);
      sum += tallies_[depth];
    }
    return sum;
  }

  const profile::Profile& profile_;
  analysis::StraightRuns runs_;
  SharedTables& tables_;
  JsonWriter& json_;
  std::vector<std::pair<analysis::Label, u32>> ends_;  // in order, each with a location
  std::vector<u32> end_at_;                            // by location
  std::vector<profile::BranchTally> tallies_;
  double whole_ = 0;  // of the line that is being written
};

}  // namespace

void write_walks(const Page& page, SharedTables& tables, JsonWriter& json) {
  json.member("whyNoWalks", page.why_no_histories).key("walks").begin_array();
  if (page.histories) WalkWriter(*page.histories, tables, json).write(page.filter());
  json.end_array().member("walkPeriod", page.histories ? page.histories->total().period : 0);
  json.member("walksAreOfBranches",
              page.histories && page.histories->frames.data() != page.samples.frames.data());
}

}  // namespace bt::web
