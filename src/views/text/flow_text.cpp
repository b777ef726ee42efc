#include "views/text/flow_text.h"

#include "base/text.h"
#include "views/text/flow_words.h"

namespace bt::text {
namespace {

using namespace analysis::flow;

constexpr int kCostWidth = 14;
constexpr int kTimeWidth = 12;

// Without recursion, as a trace can be a million calls deep.
class TreePrinter {
 public:
  TreePrinter(TextBuffer& out, const Flow& flow, FlowSources& sources)
      : out_(out), flow_(flow), tree_(flow.tree()), sources_(sources) {}

  void print(u32 root) {
    levels_ = {{tree_.children(root), false}};
    bars_.clear();
    const u64 lines = tree_.node(root).lines - 1;
    const u64 tail =
        flow_.options().only_slow_call ? lines_of_last_call(root) : flow_.options().tail;
    if (tail && lines > tail) skip(lines - tail);
    while (!levels_.empty()) {
      std::span<const Item>& rest = levels_.back().rest;
      if (!rest.empty()) {
        const Item item = rest[0];
        rest = rest.subspan(1);
        enter(item);
        continue;
      }
      if (levels_.back().is_indented) bars_.pop_back();
      levels_.pop_back();
    }
  }

 private:
  struct Level {
    std::span<const Item> rest;
    bool is_indented;
  };
  // A call around the first line that is printed, or that line.
  struct Around {
    Item item;
    std::span<const Item> later;
    bool has_earlier;
  };

  // With the note that follows it; 0 if the tree does not end like that.
  u64 lines_of_last_call(u32 root) const {
    std::span<const Item> siblings = tree_.children(root);
    while (tree_.node(siblings.back().node).child_count)
      siblings = tree_.children(siblings.back().node);
    const bool ends_so =
        siblings.size() > 1 && tree_.node(siblings.back().node).label.kind == Label::Kind::kNote;
    return ends_so ? tree_.node(siblings.end()[-2].node).lines + 1 : 0;
  }

  // Prints the calls that begin in the first lines and end later, and goes on inside them.
  void skip(u64 lines) {
    std::vector<Around> chain;
    std::vector<Label> labels;
    std::span<const Item> rest = levels_[0].rest;
    bool has_earlier = false;
    while (lines) {
      const Tree::Node& node = tree_.node(rest[0].node);
      if (lines >= node.lines) {
        lines -= node.lines;
        rest = rest.subspan(1);
        has_earlier = true;
        continue;
      }
      chain.push_back({rest[0], rest.subspan(1), std::exchange(has_earlier, false)});
      labels.push_back(node.label);
      rest = tree_.children(rest[0].node);
      --lines;
    }
    const std::vector<HiddenCalls> all_hidden = fold_stack(labels);
    auto hidden = all_hidden.begin();
    for (size_t i = 0; i < chain.size(); ++i) {
      levels_.back().rest = chain[i].later;
      if (hidden != all_hidden.end() && i == hidden->first + hidden->count) ++hidden;
      if (hidden == all_hidden.end() || i < hidden->first) {
        if (chain[i].has_earlier) print_note("…");
        enter(chain[i].item);
        continue;
      }
      levels_.push_back({{}, i == hidden->first});
      if (i != hidden->first) continue;
      print_note(hidden->text());
      bars_.push_back(false);
    }
    levels_.back().rest = rest;
    if (has_earlier) print_note("…");
  }

  void indent() {
    const size_t first = bars_.size() / kWidestIndentation * kWidestIndentation;
    if (first) out_ << "[+" << with_commas(first) << "] ";
    for (size_t i = first; i < bars_.size(); ++i) out_ << (bars_[i] ? "│ " : "  ");
  }

  void print_figures(const Tree::Node* node) {
    if (!flow_.options().cost) return;
    const bool is_call = node && node->label.is_call();
    const bool has_total = is_call || (node && node->label.kind == Label::Kind::kGroup);
    out_.padded(has_total ? with_commas(node->figures.total.instructions) : "", kCostWidth);
    out_.padded(is_call ? with_commas(node->figures.own) : "", kCostWidth);
    if (flow_.has_times())
      out_.padded(has_total ? traced_time_text(node->figures.total.in_kernel) : "", kTimeWidth);
    out_ << "  ";
  }

  void print_note(std::string_view text) {
    print_figures(nullptr);
    indent();
    out_ << text << '\n';
  }

  void enter(Item item) {
    const Tree::Node& node = tree_.node(item.node);
    const bool is_group = node.label.kind == Label::Kind::kGroup;
    print_figures(&node);
    indent();
    if (!is_group) print_label(out_, node.label, sources_);
    if (flow_.options().cost && node.label.start == Label::Start::kEarlier)
      out_ << "  (began earlier)";
    if (item.repeats > 1) out_ << (is_group ? "× " : "  × ") << with_commas(item.repeats);
    (out_ << '\n').flush_if_large();
    levels_.push_back({tree_.children(item.node), true});
    bars_.push_back(is_group);
  }

  TextBuffer& out_;
  const Flow& flow_;
  const Tree& tree_;
  FlowSources& sources_;
  std::vector<Level> levels_;
  std::vector<bool> bars_;  // for each step of indentation, whether it is a group's
};

void print_cost_header(TextBuffer& out, const Flow& flow) {
  out << "# The instructions of each call, with all that it calls and without; its time in system "
         "calls.\n";
  if (flow.has_times())
    out << "# " << kTracedTimesNote << '\n';
  else
    out << "# This trace does not say how long its system calls took.\n";
  (out << "#\n#").padded("Total", kCostWidth - 1).padded("Own", kCostWidth);
  if (flow.has_times()) out.padded("Syscalls", kTimeWidth);
  out << "  Call\n";
}

}  // namespace

void print_flow(const Flow& flow, const source::Search& search, Diagnostics& diagnostics) {
  TextBuffer out;
  FlowSources sources(search);
  if (flow.options().only_slow_call)
    out << "# The call that fired the trigger. --tail N or --from FUNCTION shows what came "
           "before.\n";
  if (flow.options().cost) print_cost_header(out, flow);
  bool first = true;
  for (const Flow::Thread& thread : flow.threads()) {
    if (flow.tree().children(thread.root).empty()) continue;
    if (flow.threads().size() > 1) {
      out.print("{}# {}, process {}, thread {}\n", std::exchange(first, false) ? "" : "\n",
                printable(thread.name), thread.pid, thread.tid);
    }
    TreePrinter(out, flow, sources).print(thread.root);
  }
  out.flush();
  sources.warn_of_problems(diagnostics);
}

}  // namespace bt::text
