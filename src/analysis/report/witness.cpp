#include "analysis/report/witness.h"

#include <map>

namespace bt::analysis {
namespace {

using profile::Stack;

constexpr u32 kNoFrame = UINT32_MAX;

bool is_marker(const Label& label) {
  return label.form == Label::Form::kGap || label.form == Label::Form::kNoHistory ||
         label.form == Label::Form::kCallChain;
}

struct Candidate {
  const Stack* stack;
  std::vector<u32> frames;  // one for each label
};

class WitnessSearch {
 public:
  WitnessSearch(const Report& report, std::span<const u32> labels)
      : report_(report),
        profile_(report.vocabulary.profile),

        labels_(labels) {}

  std::vector<Witness> run(const Entry& entry) {
    find_candidates(entry);
    std::vector<Witness> witnesses(labels_.size());
    if (candidates_.empty()) return witnesses;
    for (size_t depth = 0; depth < labels_.size(); ++depth)
      if (!is_marker(label(depth))) witnesses[depth].other_lines = weigh(depth, false).size() - 1;
    for (const bool by_address : {false, true})
      for (size_t depth = 0; depth < labels_.size(); ++depth)
        if (!is_marker(label(depth))) keep_heaviest(depth, by_address);

    const std::vector<u32> ends = ends_of(*candidates_[0].stack);
    for (size_t depth = 0, end = 0; depth < labels_.size(); ++depth) {
      if (is_marker(label(depth))) continue;
      witnesses[depth].frame = candidates_[0].frames[depth];
      if (!label(depth).is_branch_end) continue;
      witnesses[depth].is_target = (end % 2 == 0) != backwards();
      witnesses[depth].other_end = ends[end++ ^ 1];
    }
    return witnesses;
  }

 private:
  using Key = std::tuple<std::string_view, u32, u64>;

  bool backwards() const { return report_.options.chains.callers_first; }
  const Label& label(size_t depth) const { return report_.labels[labels_[depth]]; }

  void find_candidates(const Entry& entry) {
    absl::flat_hash_map<const profile::Weight*, const Path*> by_weight;
    for (const Path& path : entry.paths) {
      size_t depth = 0;
      while (depth < std::min<size_t>(labels_.size(), path.length) && path[depth] == labels_[depth])
        ++depth;
      if (depth == labels_.size()) by_weight[path.weight] = &path;
    }
    for (const Stack& stack : profile_.stacks)
      if (const auto path = by_weight.find(&stack.weight()); path != by_weight.end())
        candidates_.push_back({&stack, frames_along(stack, *path->second)});
  }

  // In the order in which they are read.
  std::vector<u32> ends_of(const Stack& stack) const {
    std::vector<u32> ends;
    for (const u32 edge : stack.history())
      for (const u32 location : {profile_.edges[edge].to, profile_.edges[edge].from})
        ends.push_back(profile_.frame_at(location));
    if (backwards()) std::ranges::reverse(ends);
    return ends;
  }

  // A path holds the inner end of its call chain if it is read backwards, and else the outer end.
  std::vector<u32> calls_of(const Stack& stack, const Path& path) const {
    std::vector<u32> calls;
    expand_chain(profile_, stack, calls);
    if (report_.options.chains.folds_recursion) {
      std::vector<FrameRun> runs;
      fold_recursion(profile_, calls, report_.options.chains.with_lines, runs);
      for (size_t i = 0; i < runs.size(); ++i) calls[i] = calls[runs[i].first];
      calls.resize(runs.size());
    }
    size_t count = 0;
    for (size_t depth = 0; depth < path.length; ++depth)
      count +=
          !is_marker(report_.labels[path[depth]]) && !report_.labels[path[depth]].is_branch_end;
    if (backwards()) return {calls.rend() - count, calls.rend()};
    return {calls.end() - count, calls.end()};
  }

  std::vector<u32> frames_along(const Stack& stack, const Path& path) const {
    const std::vector<u32> ends = ends_of(stack);
    const std::vector<u32> calls = calls_of(stack, path);
    std::vector<u32> frames;
    for (size_t depth = 0, end = 0, call = 0; depth < labels_.size(); ++depth)
      frames.push_back(is_marker(label(depth))      ? kNoFrame
                       : label(depth).is_branch_end ? ends[end++]
                                                    : calls[call++]);
    return frames;
  }

  Key key_of(u32 number, bool by_address) const {
    const profile::Frame& frame = profile_.frames[number];
    return {profile_.texts[frame.path], frame.line,
            by_address ? profile_.places[frame.location].address : 0};
  }

  std::map<Key, u64> weigh(size_t depth, bool by_address) const {
    absl::flat_hash_map<u32, u64> by_frame;
    for (const Candidate& candidate : candidates_)
      by_frame[candidate.frames[depth]] += candidate.stack->weight().period;
    std::map<Key, u64> periods;
    for (const auto& [frame, period] : by_frame) periods[key_of(frame, by_address)] += period;
    return periods;
  }

  void keep_heaviest(size_t depth, bool by_address) {
    const std::map<Key, u64> periods = weigh(depth, by_address);
    if (periods.size() == 1) return;
    const Key heaviest =
        std::ranges::max_element(periods, {}, [](const auto& pair) { return pair.second; })->first;
    std::erase_if(candidates_, [&](const Candidate& candidate) {
      return key_of(candidate.frames[depth], by_address) != heaviest;
    });
  }

  const Report& report_;
  const profile::Profile& profile_;

  std::span<const u32> labels_;
  std::vector<Candidate> candidates_;
};

// By context: whether it fits the entry's cells.
std::vector<bool> contexts_of(const Report& report, const Table& table, const Entry& entry) {
  std::vector<bool> fitting;
  for (const profile::Context& context : report.vocabulary.profile.contexts) {
    bool fits = std::ranges::count(table.events, context.event);
    for (size_t key = 0; key < entry.cells.size(); ++key)
      if (const Field field = report.options.keys[key];
          info_of(field).source == FieldSource::kContext)
        fits &= Labeller::cell(field, context) == entry.cells[key];
    fitting.push_back(fits);
  }
  return fitting;
}

// By frame: what the report counts for it in those contexts.
std::vector<u64> weigh_frames(const Report& report, const std::vector<bool>& contexts,
                              FieldSource source) {
  const profile::Profile& profile = report.vocabulary.profile;

  std::vector<u64> weights(profile.frames.size());
  if (report.options.kind == ReportKind::kBranches) {
    for (const auto& [transfer, count] : profile.transfers) {
      const profile::Edge& edge = profile.edges[transfer.edge];
      const u32 location = source == FieldSource::kBranchSource ? edge.from : edge.to;
      if (contexts[transfer.context]) weights[profile.frame_at(location)] += count;
    }
    return weights;
  }
  std::vector<u32> frames;
  for (const Stack& stack : profile.stacks) {
    if (!contexts[stack.context()]) continue;
    frames.clear();
    if (report.options.children) expand_chain(profile, stack, frames);
    if (frames.empty()) frames.push_back(profile.frame_at(stack.location()));
    for (const u32 frame : frames) weights[frame] += stack.weight().period;
  }
  return weights;
}

}  // namespace

std::vector<Witness> witnesses_of(const Report& report, const Entry& entry,
                                  std::span<const u32> labels) {
  return WitnessSearch(report, labels).run(entry);
}

std::optional<u32> witness_of(const Report& report, const Table& table, const Entry& entry) {
  const profile::Profile& profile = report.vocabulary.profile;
  const Labeller labeller(profile, report.options.labels);
  for (const FieldSource source :
       {FieldSource::kBranchSource, FieldSource::kBranchTarget, FieldSource::kCode}) {
    std::vector<std::pair<Field, Label>> cells;
    for (size_t key = 0; key < entry.cells.size(); ++key)
      if (const FieldInfo& info = info_of(report.options.keys[key]); info.source == source)
        cells.emplace_back(info.of_code, entry.cells[key]).second.inlined = false;
    if (cells.empty()) continue;

    const std::vector<u64> weights =
        weigh_frames(report, contexts_of(report, table, entry), source);
    const auto rank = [&](u32 frame) {
      const u32 location = profile.frames[frame].location;
      return std::pair(weights[frame], ~profile.places[location].address);
    };
    std::optional<u32> best;
    for (u32 frame = 0; frame < profile.frames.size(); ++frame)
      if (std::ranges::all_of(cells,
                              [&](const auto& cell) {
                                return labeller.cell(cell.first, profile.frames[frame]) ==
                                       cell.second;
                              }) &&
          (!best || rank(frame) > rank(*best)))
        best = frame;
    return best;
  }
  return std::nullopt;
}

}  // namespace bt::analysis
