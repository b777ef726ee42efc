#include "analysis/flow/flow_tree.h"

#include <algorithm>

namespace bt::analysis::flow {
namespace {

constexpr size_t kLongestRepeat = 64;

}  // namespace

size_t Tree::ByContent::operator()(u32 id) const {
  const std::span<const Item> children = tree->children(id);
  return absl::HashOf(tree->node(id).label, absl::MakeSpan(children.data(), children.size()));
}

bool Tree::ByContent::operator()(u32 a, u32 b) const {
  return tree->node(a).label == tree->node(b).label &&
         std::ranges::equal(tree->children(a), tree->children(b));
}

u32 Tree::intern(const Label& label, std::span<const Item> children) {
  Node& added = nodes_.emplace_back(Node{label, children_.size(), children.size(), 1});
  children_.insert(children_.end(), children.begin(), children.end());
  const auto [id, is_new] = ids_.insert(nodes_.size() - 1);
  if (is_new) {
    for (const Item& child : children) added.lines += nodes_[child.node].lines;
  } else {
    children_.resize(added.first_child);
    nodes_.pop_back();
  }
  return *id;
}

// The shortest run at the end that repeats what is before it.
bool Tree::fold_end(std::vector<Item>& siblings) {
  const size_t size = siblings.size();
  for (size_t length = 2; length < size && length <= kLongestRepeat; ++length) {
    const std::span<const Item> end = std::span(siblings).last(length);
    Item& before = siblings[size - length - 1];
    if (before.repeats > 1 && node(before.node).label.kind == Label::Kind::kGroup &&
        std::ranges::equal(children(before.node), end)) {
      ++before.repeats;
      siblings.resize(size - length);
      return true;
    }
    if (before == end.back() && size >= 2 * length &&
        std::equal(end.begin(), end.end(), siblings.end() - 2 * length)) {
      const Item group{intern({}, end), 2};
      siblings.resize(size - 2 * length);
      siblings.push_back(group);
      return true;
    }
  }
  return false;
}

void Tree::append(std::vector<Item>& siblings, Item item) {
  if (!siblings.empty() && siblings.back().node == item.node) {
    siblings.back().repeats += item.repeats;
    return;
  }
  // Only now is the count of the last one final.
  while (fold_end(siblings)) continue;
  siblings.push_back(item);
}

u32 Tree::make(const Label& label, std::vector<Item>& children) {
  while (fold_end(children)) continue;
  const u32 id = intern(label, children);
  children.clear();
  return id;
}

// A group of which one call is left is just a repeat of that.
void Tree::append_remainder(std::vector<Item>& siblings, Item item) {
  if (node(item.node).label.kind == Label::Kind::kGroup && node(item.node).child_count == 1)
    item = {children(item.node)[0].node, children(item.node)[0].repeats * item.repeats};
  append(siblings, item);
}

// A node is made after its children, so one pass does it. What a group keeps depends on whether
// the call around it is chosen, and both results are made.
std::vector<u32> Tree::prune(const std::function<bool(const Label&)>& is_chosen) {
  using enum Label::Kind;
  std::array<std::vector<u32>, 2> pruned;
  std::vector<Item> kept;
  for (u32 id = 0, count = nodes_.size(); id < count; ++id) {
    const Label label = node(id).label;
    for (const bool in_chosen : {false, true}) {
      const bool keeps_lines = label.kind == kGroup ? in_chosen : is_chosen(label);
      for (size_t i = 0; i < node(id).child_count; ++i) {
        const Item child{pruned[keeps_lines][children(id)[i].node], children(id)[i].repeats};
        const Label& inner = node(child.node).label;
        const bool is_line = inner.kind == kSourceLine || inner.kind == kNote;
        if (node(child.node).child_count || (is_line ? keeps_lines : is_chosen(inner)))
          append_remainder(kept, child);
      }
      pruned[in_chosen].push_back(make(label, kept));
    }
  }
  return pruned[0];
}

u32 Tree::cut(u32 id, u32 depth) {
  if (const auto known = cuts_.find({id, depth}); known != cuts_.end()) return known->second;
  std::vector<Item> kept;
  for (size_t i = 0; depth && i < node(id).child_count; ++i) {
    const Item child = children(id)[i];
    const bool is_group = node(child.node).label.kind == Label::Kind::kGroup;
    append_remainder(kept, {cut(child.node, depth - !is_group), child.repeats});
  }
  const u32 result = make(Label(node(id).label), kept);
  return cuts_[{id, depth}] = result;
}

void TreeBuilder::open(const Label& label, bool wanted) {
  const u32 new_level = is_showing() || wanted ? level() + 1 : 0;
  if (size_ == open_.size()) open_.emplace_back();
  open_[size_].label = label;
  open_[size_++].level = new_level;
}

std::optional<Item> TreeBuilder::take_out(Line call) {
  Open& last = open_[--size_];
  if (last.level == 0 || last.level > depth_) return std::nullopt;
  last.label.line = call;
  return Item{tree_.make(last.label, last.children)};
}

void TreeBuilder::put_back(Item item) {
  grew_upward_ = true;
  if (level() < depth_) tree_.append(level() ? open_[size_ - 1].children : roots_, item);
}

void TreeBuilder::close() {
  if (const auto item = take_out(open_[size_ - 1].label.line))
    tree_.append(level() ? open_[size_ - 1].children : roots_, *item);
}

void TreeBuilder::add(const Label& label) {
  open(label);
  close();
}

u32 TreeBuilder::finish() {
  const u32 root = tree_.make({}, roots_);
  return grew_upward_ && depth_ != kAnyDepth ? tree_.cut(root, depth_) : root;
}

}  // namespace bt::analysis::flow
