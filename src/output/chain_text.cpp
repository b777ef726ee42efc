#include "output/chain_text.h"

namespace bt::output {
namespace {

using Style = analysis::ChainOptions::Style;

constexpr std::string_view kMargin = "            ";
constexpr std::string_view kOpenLevel = "|          ";
constexpr std::string_view kClosedLevel = "           ";

class ChainPrinter {
 public:
  ChainPrinter(const analysis::Report& report, const ChainStyle& style, TextBuffer& out)
      : report_(report), style_(style), out_(out) {}

  void print_graph(const ChainBranch& trunk) {
    const size_t start = out_.size();
    if (trunk.omitted < trunk.nodes.size()) {
      print(margin_ + "|", Tone::kDim) << '\n';
      print(margin_ + "---", Tone::kDim);
      margin_ += "   ";
      print_nodes(trunk);
    }
    print_branches(trunk);
    if (out_.size() != start) out_ << '\n';
  }

  void print_flat(const ChainBranch& trunk) {
    for (const ChainBranch& chain : trunk.branches) {
      out_.repeat(' ', 11);
      print(chain.value, chain.tone) << '\n';
      for (const ChainNode& node : chain.nodes) {
        out_.repeat(' ', 16);
        print_node(node);
      }
      out_ << '\n';
    }
    if (!trunk.branches.empty()) out_ << '\n';
  }

  void print_folded(const ChainBranch& trunk) {
    for (const ChainBranch& chain : trunk.branches) {
      print(chain.value, chain.tone);
      std::string_view separator = " ";
      for (const ChainNode& node : chain.nodes)
        out_ << std::exchange(separator, style_.separator) << text_of(node);
      out_ << '\n';
    }
  }

 private:
  TextBuffer& print(std::string_view text, Tone tone) {
    print_in_tone(text, tone, style_.colour, out_);
    return out_;
  }

  std::string text_of(const ChainNode& node) const {
    return report_.vocabulary.text(report_.labels[node.label]);
  }

  void print_node(const ChainNode& node) {
    out_ << text_of(node);
    print(node.notes, Tone::kArrow) << '\n';
  }

  // The first line's margin has been printed.
  void print_nodes(const ChainBranch& branch) {
    if (branch.nodes.empty()) out_ << kRestOfChains << '\n';
    for (size_t i = branch.omitted; i < branch.nodes.size(); ++i) {
      if (i != branch.omitted) print(margin_, Tone::kDim);
      print_node(branch.nodes[i]);
    }
  }

  void print_branches(const ChainBranch& above) {
    for (const ChainBranch& branch : above.branches) {
      const bool is_last = &branch == &above.branches.back();
      print(margin_ + std::string(kOpenLevel), Tone::kDim) << '\n';
      print(margin_ + (is_last ? " --" : "|--"), Tone::kDim);
      print(branch.value, branch.tone);
      print("--", Tone::kDim);
      margin_ += is_last ? kClosedLevel : kOpenLevel;
      print_nodes(branch);
      print_branches(branch);
      margin_.resize(margin_.size() - kOpenLevel.size());
    }
  }

  const analysis::Report& report_;
  const ChainStyle& style_;
  TextBuffer& out_;
  std::string margin_{kMargin};
};

}  // namespace

void print_chains(const analysis::Report& report, const analysis::Table& table,
                  const analysis::Entry& entry, const ChainStyle& style, TextBuffer& out) {
  if (entry.paths.empty()) return;
  const ChainBranch trunk = outline_chains(report, table, entry, style);
  const Style shape = report.options.chains.style;
  ChainPrinter printer(report, style, out);
  if (shape == Style::kFlat)
    printer.print_flat(trunk);
  else if (shape == Style::kFolded)
    printer.print_folded(trunk);
  else
    printer.print_graph(trunk);
}

}  // namespace bt::output
