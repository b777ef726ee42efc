#pragma once

#include <absl/container/flat_hash_set.h>

#include "analysis/flow/flow_places.h"

namespace bt::analysis::flow {

// One line of the tree.
struct Label {
  enum class Kind : u8 {
    kCall,
    kTailCall,
    kInlined,
    kInlinedAgain,  // more of an inlined call that other code had interrupted
    kSignalHandler,
    kSourceLine,
    kNote,
    kGroup,  // holds what repeats together
  };

  Kind kind = Kind::kGroup;
  const std::string* text = nullptr;
  const symbols::Object* object = nullptr;  // only where it is not the caller's
  Line line;                                // for a call, where it was made

  bool operator==(const Label&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Label& label) {
    return Hash::combine(std::move(hash), label.kind, label.text, label.object, label.line.file,
                         label.line.number);
  }
};

struct Item {
  u32 node = 0;
  u64 repeats = 1;

  bool operator==(const Item&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Item& item) {
    return Hash::combine(std::move(hash), item.node, item.repeats);
  }
};

// Calls and all that happened inside them. Equal subtrees are one node, so a repeat is found by
// comparing numbers, and memory follows the variety of a run, not its length.
class Tree {
 public:
  struct Node {
    Label label;
    size_t first_child;
    size_t child_count;
    u64 lines;  // that it takes to print
  };

  Tree() = default;
  Tree(const Tree&) = delete;

  const Node& node(u32 id) const { return nodes_[id]; }
  std::span<const Item> children(u32 id) const {
    return std::span(children_).subspan(nodes_[id].first_child, nodes_[id].child_count);
  }

  // Appends to a list of siblings, and folds the repeats at its end.
  void append(std::vector<Item>& siblings, Item item);
  // Uses up `children`, which append() has filled.
  u32 make(const Label& label, std::vector<Item>& children);
  // Without what lies more than `depth` levels below it.
  u32 cut(u32 id, u32 depth);
  // For each node, what is left of it if only the chosen calls stay, with their lines and with the
  // calls that lead to them.
  std::vector<u32> prune(const std::function<bool(const Label&)>& is_chosen);

 private:
  struct ByContent {
    const Tree* tree;
    size_t operator()(u32 id) const;
    bool operator()(u32 a, u32 b) const;
  };

  u32 intern(const Label& label, std::span<const Item> children);
  bool fold_end(std::vector<Item>& siblings);
  void append_remainder(std::vector<Item>& siblings, Item item);

  std::vector<Node> nodes_;
  std::vector<Item> children_;
  absl::flat_hash_set<u32, ByContent, ByContent> ids_{0, ByContent{this}, ByContent{this}};
  absl::flat_hash_map<std::pair<u32, u32>, u32> cuts_;
};

inline constexpr u32 kAnyDepth = ~u32{0};
inline constexpr u32 kDeepestCut = 1000;

// Builds one thread's tree as its calls begin and end, leaving out what is not to be shown.
class TreeBuilder {
 public:
  TreeBuilder(Tree& tree, u32 depth, bool only_wanted)
      : tree_(tree), depth_(depth), only_wanted_(only_wanted) {}

  // Inside a wanted function, or else anywhere.
  bool is_showing() const { return !only_wanted_ || level() > 0; }

  void open(const Label& label, bool wanted = false);
  void close();
  void add(const Label& label);
  // For a call whose caller becomes known only when it returns: closes it, to be put back later.
  std::optional<Item> take_out(Line call);
  void put_back(Item item);
  // Once all is closed. The children of the result are the thread's outermost calls.
  u32 finish();

 private:
  struct Open {
    Label label;
    u32 level = 0;  // 1 for the outermost that is shown; 0 outside those
    std::vector<Item> children;
  };

  u32 level() const { return size_ ? open_[size_ - 1].level : 0; }

  Tree& tree_;
  const u32 depth_;
  const bool only_wanted_;
  std::vector<Item> roots_;
  std::vector<Open> open_;  // those past size_ keep their memory
  size_t size_ = 0;
  bool grew_upward_ = false;
};

}  // namespace bt::analysis::flow
