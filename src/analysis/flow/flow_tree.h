#pragma once

#include <absl/container/flat_hash_set.h>

#include "analysis/flow/call_sink.h"

namespace bt::analysis::flow {

struct Item {
  u32 node = 0;
  u64 repeats = 1;

  bool operator==(const Item&) const = default;
};

// Of one call, or of one round of a group.
struct Figures {
  u64 own = 0;  // instructions
  Cost total;

  bool operator==(const Figures&) const = default;
};

// Calls and all that happened inside them. Equal subtrees are one node, so a repeat is found by
// comparing numbers, and memory follows the variety of a run, not its length.
class Tree {
 public:
  struct Node {
    Label label;
    Figures figures;
    u64 digest;  // of all that is below it, whether kept or not
    u64 lines;   // that it takes to print
    size_t first_child;
    size_t child_count;
  };

  Tree() = default;
  Tree(const Tree&) = delete;

  size_t size() const { return nodes_.size(); }
  const Node& node(u32 id) const { return nodes_[id]; }
  std::span<const Item> children(u32 id) const {
    return std::span(children_).subspan(nodes_[id].first_child, nodes_[id].child_count);
  }

  // Appends to a list of siblings, and folds the repeats at its end.
  void append(std::vector<Item>& siblings, Item item);
  // Uses up `children`, which append() has filled. With `tail` above 0, only those stay that make
  // so many last lines.
  u32 make(const Label& label, const Figures& figures, std::vector<Item>& children, u64 tail = 0);
  // Shortens a list that is still growing, if it is much longer than make() needs.
  void limit(std::vector<Item>& siblings, u64 tail);
  // Drops the nodes to which none of the lists leads, and renumbers those in the lists.
  void keep_only(std::span<std::vector<Item>* const> lists);
  // Without what lies more than `depth` levels below it.
  u32 cut(u32 id, u32 depth);
  // For each node, what is left of it if only the chosen calls stay, with their lines and with the
  // calls that lead to them.
  std::vector<u32> prune(const std::function<bool(const Label&)>& is_chosen);

 private:
  struct ByContent {
    const Tree* tree;
    size_t operator()(u32 id) const { return tree->node(id).digest; }
    bool operator()(u32 a, u32 b) const;
  };

  u64 digest_of(std::span<const Item> items) const;
  u32 intern(const Label& label, const Figures& figures, std::span<const Item> children,
             u64 digest);
  u32 intern(const Label& label, const Figures& figures, std::span<const Item> children);
  bool fold_end(std::vector<Item>& siblings);
  void leave_out(std::vector<Item>& siblings, size_t count);
  void append_remainder(std::vector<Item>& siblings, Item item);

  std::vector<Node> nodes_;
  std::vector<Item> children_;
  absl::flat_hash_set<u32, ByContent, ByContent> ids_{0, ByContent{this}, ByContent{this}};
  absl::flat_hash_map<std::pair<u32, u32>, u32> cuts_;
};

inline constexpr u32 kAnyDepth = ~u32{0};
inline constexpr u32 kDeepestCut = 1000;

// Builds one thread's tree, leaving out what is not to be shown.
class TreeBuilder final : public CallSink {
 public:
  // With `tail` above 0, only so many last lines are sure to be kept.
  TreeBuilder(Tree& tree, u32 depth, bool only_wanted, u64 tail)
      : tree_(tree), depth_(depth), only_wanted_(only_wanted), tail_(tail) {}

  // Inside a wanted function, or else anywhere.
  bool is_showing() const { return !only_wanted_ || level() > 0; }

  void open(const Label& label, bool wanted) override;
  void close() override;
  void add(const Label& label) override;
  void spend(const Cost& cost, const Line& line, u32 levels_up) override;
  void take_out(Line call) override;
  void put_back() override;

  // For Tree::keep_only.
  void add_lists_to(std::vector<std::vector<Item>*>& lists);
  // Once all is closed. The children of the result are the thread's outermost calls.
  u32 finish();

 private:
  struct Open {
    Label label;
    u32 level = 0;  // 1 for the outermost that is shown; 0 outside those
    Figures figures;
    std::vector<Item> children;
  };

  u32 level() const { return size_ ? open_[size_ - 1].level : 0; }
  void append(Item item);

  Tree& tree_;
  const u32 depth_;
  const bool only_wanted_;
  const u64 tail_;
  std::vector<Item> roots_;
  std::vector<Open> open_;  // those past size_ keep their memory
  size_t size_ = 0;
  std::optional<Item> taken_;
  Cost taken_cost_;
  bool grew_upward_ = false;
};

}  // namespace bt::analysis::flow
