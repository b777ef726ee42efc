#include "views/text/chain_outline.h"

#include "views/text/figures.h"

namespace bt::text {
namespace {

using analysis::TreeNode;
using profile::Weight;
using Style = analysis::ChainOptions::Style;

ChainNode node_of(const analysis::ChainLink& link) {
  const auto [least, most] = link.repeats;
  ChainNode node{link.label, branch_notes(link.tally)};
  if (most > 1)
    node.notes += least == most ? fmt::format(" (recursion:{})", most)
                                : fmt::format(" (recursion:{}-{})", least, most);
  return node;
}

Weight going_on(const TreeNode& node) {
  return {node.total.samples - node.ending.samples, node.total.period - node.ending.period};
}

class Outliner {
 public:
  Outliner(const analysis::Report& report, const analysis::Table& table, const ChainStyle& style)
      : report_(report), table_(table), style_(style) {}

  ChainBranch graph(const TreeNode& root, const analysis::Entry& entry) const {
    ChainBranch trunk;
    const u64 whole = report_.chain_period(entry);
    if (root.children.size() != 1 || root.children[0].total.period != whole) {
      add_branches(root, {root.total.samples, whole}, trunk);
    } else {
      fill(root.children[0], trunk);
      trunk.omitted = repeats_entry(trunk.nodes[0], entry);
    }
    return trunk;
  }

  ChainBranch whole_chains(const TreeNode& root) const {
    ChainBranch trunk;
    for (const auto& chain : analysis::whole_chains(root, report_.least_chain_period(table_))) {
      if (trunk.branches.size() == style_.most_branches) break;
      ChainBranch& branch = trunk.branches.emplace_back(opened(chain.weight, total()));
      for (const analysis::ChainLink& link : chain.nodes) branch.nodes.push_back(node_of(link));
    }
    return trunk;
  }

 private:
  u64 total() const { return table_.totals[0].period; }

  bool repeats_entry(const ChainNode& node, const analysis::Entry& entry) const {
    const analysis::Label& label = report_.labels[node.label];
    return style_.omits_own_function && label.form == analysis::Label::Form::kText &&
           label.name == entry.cells[0].name && label.inlined == entry.cells[0].inlined &&
           node.notes.empty();
  }

  ChainBranch opened(const Weight& weight, u64 whole) const {
    const double percent = percent_of(weight.period, whole);
    const u64 number = style_.value == ChainStyle::Value::kPeriod ? weight.period : weight.samples;
    return {style_.value == ChainStyle::Value::kPercent ? fmt::format("{:.2f}%", percent)
                                                        : std::to_string(number),
            tone_of_percent(percent)};
  }

  void fill(const TreeNode& node, ChainBranch& branch) const {
    for (size_t i = 0; i < node.labels.size(); ++i) branch.nodes.push_back(node_of(node.link(i)));
    add_branches(node, going_on(node), branch);
  }

  // `shared` is what the node's branches divide among them.
  void add_branches(const TreeNode& node, const Weight& shared, ChainBranch& above) const {
    const bool is_relative = report_.options.chains.style == Style::kFractal;
    const u64 whole = is_relative ? shared.period : total();
    Weight rest = shared;
    for (const TreeNode& child : node.children) {
      if (above.branches.size() == style_.most_branches) break;
      fill(child, above.branches.emplace_back(opened(child.total, whole)));
      rest.samples -= child.total.samples;
      rest.period -= child.total.period;
    }
    if (is_relative && !above.branches.empty() && rest.period > 0)
      above.branches.push_back(opened(rest, whole));
  }

  const analysis::Report& report_;
  const analysis::Table& table_;
  const ChainStyle& style_;
};

}  // namespace

ChainBranch outline_chains(const analysis::Report& report, const analysis::Table& table,
                           const analysis::Entry& entry, const ChainStyle& style) {
  if (entry.paths.empty()) return {};
  const TreeNode root = report.tree_of(table, entry);
  const Style shape = report.options.chains.style;
  const Outliner outliner(report, table, style);
  return shape == Style::kFlat || shape == Style::kFolded ? outliner.whole_chains(root)
                                                          : outliner.graph(root, entry);
}

}  // namespace bt::text
