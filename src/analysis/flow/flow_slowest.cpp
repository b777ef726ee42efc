#include "analysis/flow/flow_slowest.h"

#include <algorithm>

namespace bt::analysis::flow {
namespace {

// A path or a line is notable if it holds one part in so many of what a call costs more.
constexpr u64 kNotablePart = 20;
constexpr size_t kMostPaths = 40;
constexpr size_t kMostSpots = 5;

struct MeasuredCall {
  Cost cost;
  u32 number;
  u32 thread;
};

u64 excess_of(u64 here, u64 typical) { return here - std::min(here, typical); }

// Leaves the calls in the order of that cost, and those that tie in the order of the trace.
SlowestCalls::Distribution sort_by(std::vector<MeasuredCall>& calls, u64 Cost::*part) {
  std::ranges::sort(calls, [&](const MeasuredCall& a, const MeasuredCall& b) {
    return std::tie(a.cost.*part, b.thread, b.number) < std::tie(b.cost.*part, a.thread, a.number);
  });
  const auto at = [&](size_t percent) {
    return calls[(calls.size() * percent + 99) / 100 - 1].cost.*part;
  };
  return {at(50), at(99), at(100)};
}

}  // namespace

// What one call did, by path and by line.
struct SlowestCalls::Inside {
  struct Node {
    Label label;
    u32 parent = 0;
    Tally tally;  // without what it calls, until add_up()
    std::vector<u32> children;
  };

  u32 enter(u32 parent, Label label) {
    const bool is_new_call = label.kind != Label::Kind::kInlinedAgain;
    if (!is_new_call) label.kind = Label::Kind::kInlined;
    const auto [entry, is_new] = by_label.try_emplace({parent, label}, nodes.size());
    if (is_new) {
      nodes[parent].children.push_back(entry->second);
      nodes.push_back({label, parent});
    }
    nodes[entry->second].tally.calls += is_new_call;
    return entry->second;
  }
  void add_up() {
    for (size_t i = nodes.size(); --i;) nodes[nodes[i].parent].tally.cost += nodes[i].tally.cost;
  }

  std::vector<Node> nodes{1};  // the call itself is the first
  absl::flat_hash_map<std::pair<u32, Label>, u32> by_label;
  absl::flat_hash_map<std::pair<Line, const std::string*>, size_t> by_line;
  std::vector<Spot> spots;  // in the order in which they first ran
};

// Measures the outermost wanted calls of one thread, and looks into those that it is given.
class SlowestCalls::Meter final : public CallSink {
 public:
  Meter(u32 thread, std::map<u64, Inside>* chosen) : thread_(thread), chosen_(chosen) {}

  std::vector<MeasuredCall> calls;
  std::vector<bool> is_whole;  // of each
  u64 resumed = 0;

  void open(const Label& label, bool wanted) override {
    if (!path_.empty()) return path_.push_back(inside_ ? inside_->enter(path_.back(), label) : 0);
    if (!wanted) return;
    path_.push_back(0);
    if (label.kind == Label::Kind::kInlinedAgain && !calls.empty()) return;
    calls.push_back({{}, static_cast<u32>(calls.size() + 1), thread_});
    is_whole.push_back(label.start == Label::Start::kSeen &&
                       label.kind != Label::Kind::kInlinedMaybe);
    resumed += label.start == Label::Start::kResumed;
    inside_ = chosen_ && chosen_->contains(calls.size()) ? &chosen_->at(calls.size()) : nullptr;
    if (inside_) inside_->nodes[0].label = label;
  }
  void close() override {
    if (!path_.empty()) path_.pop_back();
  }
  void cut_short() override {
    if (!path_.empty()) is_whole.back() = false;
  }
  void spend(const Cost& cost, const Line& line, u32 levels_up) override {
    if (levels_up >= path_.size()) return;
    calls.back().cost += cost;
    if (!inside_) return;
    Inside::Node& node = inside_->nodes[path_[path_.size() - 1 - levels_up]];
    node.tally.cost += cost;
    const auto [spot, is_new] =
        inside_->by_line.try_emplace({line, node.label.text}, inside_->spots.size());
    if (is_new) inside_->spots.push_back({line, node.label.text});
    inside_->spots[spot->second].here += cost;
  }

 private:
  const u32 thread_;
  std::map<u64, Inside>* const chosen_;
  Inside* inside_ = nullptr;
  std::vector<u32> path_;  // empty outside the wanted calls
};

SlowestCalls::SlowestCalls(trace::Trace& trace, const Options& options, size_t count,
                           Measure measure, const profile::SampleFilter& threads,
                           Diagnostics& diagnostics, Progress& progress)
    : places_(options.code), measure_(measure) {
  TraceWalk walk(trace, places_, threads, progress);
  const Detail detail{.plt = options.plt, .kernel = options.kernel, .cost = true};
  std::deque<Meter> meters;
  threads_ = walk.run(detail, [&](const Thread&) -> CallSink& {
    return meters.emplace_back(meters.size(), nullptr);
  });
  has_times_ = trace.times_system_calls();
  std::vector<MeasuredCall> calls;
  for (; !meters.empty(); meters.pop_front()) {
    const Meter& meter = meters.front();
    for (size_t i = 0; i < meter.calls.size(); ++i)
      if (meter.is_whole[i]) calls.push_back(meter.calls[i]);
    partial_calls_ += std::ranges::count(meter.is_whole, false) - meter.resumed;
  }
  whole_calls_ = calls.size();
  if (calls.empty()) return;
  in_kernel_ = sort_by(calls, &Cost::in_kernel);
  instructions_ = sort_by(calls, &Cost::instructions);
  if (measure == Measure::kSystemCalls) sort_by(calls, &Cost::in_kernel);

  std::vector<std::map<u64, Inside>> insides(threads_.size());
  const auto choose = [&](const MeasuredCall& call) {
    insides[call.thread][call.number];
    return Call{call.thread, call.number, {}, call.cost};
  };
  typical_ = choose(calls[(calls.size() - 1) / 2]);
  for (size_t i = 0; i < std::min(count, calls.size()); ++i)
    costliest_.push_back(choose(calls[calls.size() - 1 - i]));
  walk.run(detail, [&](const Thread&) -> CallSink& {
    return meters.emplace_back(meters.size(), &insides[meters.size()]);
  });
  for (auto& of_thread : insides)
    for (auto& [number, inside] : of_thread) inside.add_up();
  const Inside& typical = insides[typical_.thread][typical_.number];
  typical_.label = typical.nodes[0].label;
  for (Call& call : costliest_) compare(insides[call.thread][call.number], typical, call);
  places_.finish(diagnostics);
}

void SlowestCalls::compare(const Inside& inside, const Inside& typical, Call& call) const {
  call.label = inside.nodes[0].label;
  const u64 excess = excess_of(amount(call.cost), amount(typical_.cost));
  const auto is_notable = [&](const Cost& here, const Cost& usual) {
    return excess_of(amount(here), amount(usual)) > excess / kNotablePart;
  };
  if (!excess) return;

  struct Pair {
    u32 here;
    std::optional<u32> typical;
    size_t depth;
  };
  for (std::vector<Pair> rest{{0, 0, 0}}; !rest.empty() && call.paths.size() < kMostPaths;) {
    const Pair pair = rest.back();
    rest.pop_back();
    const Inside::Node& node = inside.nodes[pair.here];
    const Tally usual = pair.typical ? typical.nodes[*pair.typical].tally : Tally{};
    if (!is_notable(node.tally.cost, usual.cost)) continue;
    if (pair.depth) call.paths.push_back({node.label, pair.depth - 1, node.tally, usual});
    for (auto child = node.children.rbegin(); child != node.children.rend(); ++child) {
      const auto twin = pair.typical
                            ? typical.by_label.find({*pair.typical, inside.nodes[*child].label})
                            : typical.by_label.end();
      rest.push_back({*child, std::nullopt, pair.depth + 1});
      if (twin != typical.by_label.end()) rest.back().typical = twin->second;
    }
  }

  for (Spot spot : inside.spots) {
    const auto twin = typical.by_line.find({spot.line, spot.function});
    if (twin != typical.by_line.end()) spot.typical = typical.spots[twin->second].here;
    if (is_notable(spot.here, spot.typical)) call.spots.push_back(spot);
  }
  std::ranges::stable_sort(call.spots, std::greater(), [&](const Spot& spot) {
    return amount(spot.here) - amount(spot.typical);
  });
  call.spots.resize(std::min(call.spots.size(), kMostSpots));
}

}  // namespace bt::analysis::flow
