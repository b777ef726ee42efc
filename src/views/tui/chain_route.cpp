#include "views/tui/chain_route.h"

#include "base/error.h"

namespace bt::tui {
namespace {

using text::ChainBranch;

// " (a) (b)" gives "a, b".
std::string without_brackets(std::string notes) {
  if (notes.empty()) return notes;
  if (const size_t seam = notes.find(") ("); seam != notes.npos) notes.replace(seam, 3, ", ");
  return notes.substr(2, notes.size() - 3);
}

}  // namespace

ChainRoute::ChainRoute(const Session& session, const analysis::Entry& entry,
                       std::vector<const ChainBranch*> start)
    : session_(session), entry_(entry), branches_(std::move(start)) {
  if (branches_.size() > 1 && branches_.back()->nodes.empty()) branches_.pop_back();
  follow_heaviest();
}

void ChainRoute::follow_heaviest() {
  while (!branches_.back()->branches.empty())
    branches_.push_back(branches_.back()->branches.data());
  nodes_.clear();
  std::vector<u32> labels;
  for (size_t level = 0; level < branches_.size(); ++level)
    for (size_t position = 0; position < branches_[level]->nodes.size(); ++position) {
      nodes_.push_back({level, position});
      labels.push_back(branches_[level]->nodes[position].label);
    }
  witnesses_ = analysis::witnesses_of(session_.report(), entry_, labels);
}

const text::ChainNode& ChainRoute::node_at(size_t index) const {
  return branches_[nodes_[index].level]->nodes[nodes_[index].position];
}

const analysis::Label& ChainRoute::label_at(size_t index) const {
  return session_.report().labels[node_at(index).label];
}

std::string ChainRoute::text_of(const text::ChainNode& node) const {
  return session_.report().vocabulary.text(session_.report().labels[node.label]);
}

std::string ChainRoute::title() const {
  const analysis::ReportOptions& options = session_.report().options;
  const bool oldest_first = options.chains.callers_first;
  std::string text = options.kind == analysis::ReportKind::kBranchHistory
                         ? (oldest_first ? "Branches, oldest first:" : "Branches, newest first:")
                         : (oldest_first ? "Calls, callers first:" : "Calls, callees first:");
  for (const analysis::Label& cell : entry_.cells)
    text.append("  ") += session_.report().vocabulary.text(cell);
  return text;
}

std::optional<u32> ChainRoute::frame_of(const ChainBranch& branch, size_t node) const {
  for (size_t i = 0; i < nodes_.size(); ++i)
    if (branches_[nodes_[i].level] == &branch && nodes_[i].position == node)
      return witnesses_[i].frame;
  return std::nullopt;
}

// Both ends of a branch show its arrow.
std::optional<Hop> ChainRoute::branch_hop(size_t index) const {
  const analysis::Witness& witness = witnesses_[index];
  const bool is_first = witness.is_target != session_.report().options.chains.callers_first;
  const Spot here{*witness.frame};
  const Spot there{witness.other_end};
  return branch_between(profile(), witness.is_target ? there : here,
                        witness.is_target ? here : there,
                        without_brackets(node_at(is_first ? index : index - 1).notes));
}

// A node shows the call that it makes. The innermost makes none, and shows the one that it got.
std::optional<Hop> ChainRoute::call_hop(size_t index) const {
  const size_t inwards = session_.report().options.chains.callers_first ? 1 : -1;
  const auto is_call = [this](size_t i) {
    return i < nodes_.size() && witnesses_[i].frame && !label_at(i).is_branch_end;
  };
  const size_t caller = is_call(index + inwards) ? index : index - inwards;
  const size_t callee = caller + inwards;
  if (!is_call(caller)) return std::nullopt;
  const u32 called = *witnesses_[callee].frame;
  std::string notes = profile().frames[called].inlined ? "inlined call" : "call";
  if (!node_at(caller).notes.empty()) notes += ", " + without_brackets(node_at(caller).notes);
  return Hop{{*witnesses_[caller].frame}, {called, true}, notes};
}

Step ChainRoute::step(size_t index) const {
  const auto [level, position] = nodes_[index];
  const ChainBranch& branch = *branches_[level];
  const analysis::Witness& witness = witnesses_[index];
  Step step;
  const bool is_fork = position == 0 && sides_at(level).size() > 1;
  step.text.add(!is_fork ? "  " : session_.appearance().unicode ? "◆ " : "* ", Tone::kArrow);
  step.text.add(fmt::format("{:>7} ", position == 0 ? branch.value : ""), branch.tone);
  if (label_at(index).is_branch_end) step.text.add(end_mark(witness.is_target), Tone::kDim);
  step.text.add(text_of(node_at(index))).add(node_at(index).notes, Tone::kArrow);
  if (label_at(index).form == analysis::Label::Form::kGap)
    step.remark = "Branches are missing here: the code cannot have run straight between these two";
  if (label_at(index).form == analysis::Label::Form::kNoHistory)
    step.remark = "None of the recorded paths passes this instruction; a longer recording has more";
  if (!witness.frame) return step;
  step.spot = {*witness.frame};
  step.hop = label_at(index).is_branch_end ? branch_hop(index) : call_hop(index);
  if (witness.other_lines)
    step.remark = fmt::format("This node merges {} lines, of which the heaviest is shown",
                              witness.other_lines + 1);
  return step;
}

// The rest of a fractal is no way on.
std::span<const ChainBranch> ChainRoute::sides_at(size_t level) const {
  if (level == 0 || level >= branches_.size()) return {};
  const std::span<const ChainBranch> all = branches_[level - 1]->branches;
  return all.first(all.size() - all.back().nodes.empty());
}

// The fork right after the step, else the last before it, else the next.
std::optional<size_t> ChainRoute::fork_near(size_t index) const {
  const auto [own, position] = nodes_[index];
  const auto is_fork = [this](size_t level) { return sides_at(level).size() > 1; };
  if (position == 0 && is_fork(own)) return own;
  if (position + 1 == branches_[own]->nodes.size() && is_fork(own + 1)) return own + 1;
  for (size_t level = own; level > 0; --level)
    if (is_fork(level)) return level;
  for (size_t level = own + 1; level < branches_.size(); ++level)
    if (is_fork(level)) return level;
  return std::nullopt;
}

std::vector<StyledLine> ChainRoute::sides(size_t index) const {
  std::vector<StyledLine> lines;
  const std::optional<size_t> level = fork_near(index);
  for (const ChainBranch& side : sides_at(level.value_or(0))) {
    const bool is_taken = &side == branches_[*level];
    lines.push_back(StyledLine(is_taken ? "> " : "  ", Tone::kArrow)
                        .add(fmt::format("{:>7} ", side.value), side.tone)
                        .add(text_of(side.nodes[0]), is_taken ? Tone::kPlain : Tone::kDim));
  }
  return lines;
}

size_t ChainRoute::turn(size_t index, bool backwards) {
  const std::optional<size_t> level = fork_near(index);
  if (!level) fail("This chain has no fork");
  const std::span<const ChainBranch> all = sides_at(*level);
  const size_t taken = branches_[*level] - all.data();
  branches_.resize(*level);
  branches_.push_back(&all[(taken + (backwards ? all.size() - 1 : 1)) % all.size()]);
  follow_heaviest();
  return std::ranges::find(nodes_, *level, &Node::level) - nodes_.begin();
}

}  // namespace bt::tui
