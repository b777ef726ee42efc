#include "analysis/flow/flow_tree.h"

#include <algorithm>

namespace bt::analysis::flow {
namespace {

constexpr size_t kLongestRepeat = 64;

}  // namespace

bool Tree::ByContent::operator()(u32 a, u32 b) const {
  const Node& first = tree->node(a);
  const Node& second = tree->node(b);
  return first.digest == second.digest && first.label == second.label &&
         first.figures == second.figures &&
         std::ranges::equal(tree->children(a), tree->children(b));
}

// It does not change when the first items are replaced by a node that stands for them.
u64 Tree::digest_of(std::span<const Item> items) const {
  u64 digest = 0;
  for (const Item& item : items) {
    const Node& next = node(item.node);
    digest = next.label.kind == Label::Kind::kLeftOut
                 ? next.digest
                 : absl::HashOf(digest, next.digest, item.repeats);
  }
  return digest;
}

u32 Tree::intern(const Label& label, const Figures& figures, std::span<const Item> children,
                 u64 digest) {
  Node& added =
      nodes_.emplace_back(Node{label, figures, digest, 1, children_.size(), children.size()});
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

u32 Tree::intern(const Label& label, const Figures& figures, std::span<const Item> children) {
  const u64 cost = figures.own * 31 + figures.total.instructions + (figures.total.in_kernel << 24);
  return intern(label, figures, children, absl::HashOf(label, cost, digest_of(children)));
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
      Figures round;
      for (const auto& [id, repeats] : end) {
        const Cost& each = node(id).figures.total;
        round.total += {each.instructions * repeats, each.in_kernel * repeats};
      }
      const Item group{intern({}, round, end), 2};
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

void Tree::leave_out(std::vector<Item>& siblings, size_t count) {
  const u64 digest = digest_of(std::span(siblings).first(count));
  siblings.erase(siblings.begin() + 1, siblings.begin() + static_cast<ptrdiff_t>(count));
  siblings[0] = {intern({Label::Kind::kLeftOut}, {}, {}, digest)};
}

// Folding makes many items few, so more stay than there are lines to keep.
void Tree::limit(std::vector<Item>& siblings, u64 tail) {
  if (siblings.size() / 2 > tail && siblings.size() / 2 - tail > 4 * kLongestRepeat)
    leave_out(siblings, siblings.size() / 2);
}

u32 Tree::make(const Label& label, const Figures& figures, std::vector<Item>& children, u64 tail) {
  while (fold_end(children)) continue;
  size_t needless = tail ? children.size() : 0;
  for (u64 lines = 0; needless && lines < tail;) lines += node(children[--needless].node).lines;
  if (needless) leave_out(children, needless);
  const u32 id = intern(label, figures, children);
  children.clear();
  return id;
}

// A node is made after its children, and stays behind them.
void Tree::keep_only(std::span<std::vector<Item>* const> lists) {
  std::vector<bool> is_kept(nodes_.size());
  for (const std::vector<Item>* list : lists)
    for (const Item& item : *list) is_kept[item.node] = true;
  for (u32 id = nodes_.size(); id--;)
    if (is_kept[id])
      for (const Item& child : children(id)) is_kept[child.node] = true;

  ids_.clear();
  cuts_.clear();
  std::vector<u32> new_ids(nodes_.size());
  u32 nodes = 0;
  size_t items = 0;
  for (u32 id = 0; id < nodes_.size(); ++id) {
    if (!is_kept[id]) continue;
    const size_t first = items;
    for (const Item child : children(id)) children_[items++] = {new_ids[child.node], child.repeats};
    (nodes_[nodes] = nodes_[id]).first_child = first;
    ids_.insert(new_ids[id] = nodes++);
  }
  nodes_.resize(nodes);
  children_.resize(items);
  for (std::vector<Item>* list : lists)
    for (Item& item : *list) item.node = new_ids[item.node];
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
    const Figures figures = node(id).figures;
    for (const bool in_chosen : {false, true}) {
      const bool keeps_lines = label.kind == kGroup ? in_chosen : is_chosen(label);
      for (size_t i = 0; i < node(id).child_count; ++i) {
        const Item child{pruned[keeps_lines][children(id)[i].node], children(id)[i].repeats};
        const Label& inner = node(child.node).label;
        const bool is_line =
            inner.kind == kSourceLine || inner.kind == kNote || inner.kind == kCrash;
        if (node(child.node).child_count || (is_line ? keeps_lines : is_chosen(inner)))
          append_remainder(kept, child);
      }
      pruned[in_chosen].push_back(make(label, figures, kept));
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
  const Node old = node(id);
  const u32 result = old.child_count ? make(old.label, old.figures, kept) : id;
  return cuts_[{id, depth}] = result;
}

void TreeBuilder::open(const Label& label, bool wanted) {
  const u32 new_level = is_showing() || wanted ? level() + 1 : 0;
  if (size_ == open_.size()) open_.emplace_back();
  Open& opened = open_[size_++];
  opened.label = label;
  opened.level = new_level;
  opened.figures = {};
}

void TreeBuilder::spend(const Cost& cost, const Line&, u32 levels_up) {
  if (levels_up >= size_) return;
  Figures& figures = open_[size_ - 1 - levels_up].figures;
  figures.own += cost.instructions;
  figures.total += cost;
}

void TreeBuilder::take_out(Line call) {
  Open& last = open_[--size_];
  taken_cost_ = last.figures.total;
  taken_.reset();
  if (last.level == 0 || last.level > depth_) return;
  last.label.line = call;
  taken_ = Item{tree_.make(last.label, last.figures, last.children, tail_)};
}

void TreeBuilder::append(Item item) {
  std::vector<Item>& siblings = level() ? open_[size_ - 1].children : roots_;
  tree_.append(siblings, item);
  if (tail_) tree_.limit(siblings, tail_);
}

void TreeBuilder::put_back() {
  if (size_) open_[size_ - 1].figures.total += taken_cost_;
  grew_upward_ |= taken_.has_value();
  if (taken_ && level() < depth_) append(*taken_);
}

void TreeBuilder::close() {
  take_out(open_[size_ - 1].label.line);
  if (size_) open_[size_ - 1].figures.total += taken_cost_;
  if (taken_) append(*taken_);
}

void TreeBuilder::add(const Label& label) {
  open(label, false);
  close();
}

void TreeBuilder::add_lists_to(std::vector<std::vector<Item>*>& lists) {
  lists.push_back(&roots_);
  for (size_t i = 0; i < size_; ++i) lists.push_back(&open_[i].children);
}

u32 TreeBuilder::finish() {
  const u32 root = tree_.make({}, {}, roots_);
  return grew_upward_ && depth_ != kAnyDepth ? tree_.cut(root, depth_) : root;
}

}  // namespace bt::analysis::flow
