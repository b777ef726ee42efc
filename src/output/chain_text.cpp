#include "output/chain_text.h"

#include "output/figures.h"

namespace bt::output {
namespace {

using analysis::TreeNode;
using profile::Weight;
using Style = analysis::ChainOptions::Style;

constexpr std::string_view kMargin = "            ";
constexpr std::string_view kOpenLevel = "|          ";
constexpr std::string_view kClosedLevel = "           ";

class ChainPrinter {
 public:
  ChainPrinter(const analysis::Report& report, const analysis::Table& table,
               const ChainStyle& style, TextBuffer& out)
      : report_(report), table_(table), style_(style), out_(out) {}

  void print_graph(const TreeNode& root, const analysis::Entry& entry) {
    const size_t start = out_.size();
    margin_ = kMargin;
    const u64 whole = report_.chain_period(entry);
    if (root.children.size() != 1 || root.children[0].total.period != whole) {
      print_branches(root, {root.total.samples, whole});
    } else {
      const TreeNode& only = root.children[0];
      const size_t first = repeats_entry(only.labels[0], entry);
      if (first < only.labels.size()) {
        out_ << margin_ << "|\n" << margin_ << "---";
        margin_ += "   ";
        print_run(only, first);
      }
      print_branches(only, going_on(only));
    }
    if (out_.size() != start) out_ << '\n';
  }

  void print_whole_chains(const TreeNode& root, bool folded) {
    std::vector<analysis::WholeChain> chains =
        whole_chains(root, report_.least_chain_period(table_));
    if (chains.size() > style_.most_branches) chains.resize(style_.most_branches);
    for (const analysis::WholeChain& chain : chains) {
      const std::string value = value_text(chain.weight, table_.totals[0].period);
      std::string_view separator = " ";
      if (folded)
        out_ << value;
      else
        out_.repeat(' ', 11) << value << '\n';
      for (const auto& [label, tally] : chain.nodes) {
        if (folded)
          out_ << std::exchange(separator, style_.separator) << text_of(label);
        else
          out_.repeat(' ', 16) << text_of(label) << branch_notes(tally) << '\n';
      }
      out_ << '\n';
    }
    if (!folded && !chains.empty()) out_ << '\n';
  }

 private:
  static Weight going_on(const TreeNode& node) {
    return {node.total.samples - node.ending.samples, node.total.period - node.ending.period};
  }

  bool repeats_entry(u32 number, const analysis::Entry& entry) const {
    const analysis::Label& label = report_.labels[number];
    return style_.omits_own_function && label.form == analysis::Label::Form::kText &&
           label.name == entry.cells[0].name && label.inlined == entry.cells[0].inlined;
  }

  std::string text_of(u32 label) const { return report_.vocabulary.text(report_.labels[label]); }

  std::string value_text(const Weight& weight, u64 whole) const {
    if (style_.value == ChainStyle::Value::kPercent)
      return fmt::format("{:.2f}%", percent_of(weight.period, whole));
    return std::to_string(style_.value == ChainStyle::Value::kPeriod ? weight.period
                                                                     : weight.samples);
  }

  // The first line's margin has been printed.
  void print_run(const TreeNode& node, size_t first) {
    for (size_t i = first; i < node.labels.size(); ++i) {
      if (i != first) out_ << margin_;
      out_ << text_of(node.labels[i]);
      if (!node.tallies.empty()) out_ << branch_notes(node.tallies[i]);
      out_ << '\n';
    }
  }

  // `shared` is what the node's branches divide among them.
  void print_branches(const TreeNode& node, const Weight& shared) {
    const bool is_relative = report_.options.chains.style == Style::kFractal;
    const u64 whole = is_relative ? shared.period : table_.totals[0].period;
    const size_t count = std::min(node.children.size(), style_.most_branches);
    Weight rest = shared;
    for (size_t i = 0; i < count; ++i) {
      rest.samples -= node.children[i].total.samples;
      rest.period -= node.children[i].total.period;
    }
    const bool shows_rest = is_relative && count > 0 && rest.period > 0;
    const auto open_branch = [&](const Weight& weight, bool is_last) {
      out_ << margin_ << kOpenLevel << '\n';
      out_ << margin_ << (is_last ? " --" : "|--") << value_text(weight, whole) << "--";
    };
    for (size_t i = 0; i < count; ++i) {
      const TreeNode& child = node.children[i];
      const bool is_last = i + 1 == count && !shows_rest;
      open_branch(child.total, is_last);
      margin_ += is_last ? kClosedLevel : kOpenLevel;
      print_run(child, 0);
      print_branches(child, going_on(child));
      margin_.resize(margin_.size() - kOpenLevel.size());
    }
    if (!shows_rest) return;
    open_branch(rest, true);
    out_ << "[...]\n";
  }

  const analysis::Report& report_;
  const analysis::Table& table_;
  const ChainStyle& style_;
  TextBuffer& out_;
  std::string margin_;
};

}  // namespace

void print_chains(const analysis::Report& report, const analysis::Table& table,
                  const analysis::Entry& entry, const ChainStyle& style, TextBuffer& out) {
  if (entry.paths.empty()) return;
  const TreeNode root = report.tree_of(table, entry);
  const Style shape = report.options.chains.style;
  ChainPrinter printer(report, table, style, out);
  if (shape == Style::kFlat || shape == Style::kFolded)
    printer.print_whole_chains(root, shape == Style::kFolded);
  else
    printer.print_graph(root, entry);
}

}  // namespace bt::output
