#include "views/tui/entry_tree.h"

namespace bt::tui {

using analysis::Entry;
using text::ChainBranch;

EntryTree::EntryTree(const analysis::Report& report, const analysis::Table& table,
                     text::ChainStyle style, Filter filter)
    : report_(report), table_(table), style_(std::move(style)), filter_(std::move(filter)) {
  list_rows();
}

const ChainBranch& EntryTree::trunk_of(const Entry& entry) {
  const auto [trunk, is_new] = trunks_.try_emplace(&entry);
  if (is_new) trunk->second = text::outline_chains(report_, table_, entry, style_);
  return trunk->second;
}

bool EntryTree::can_open(const Row& row) {
  if (row.branch)
    return row.starts_branch() && (row.branch->nodes.size() > 1 || !row.branch->branches.empty());
  if (row.entry->paths.empty()) return !row.entry->below.empty();
  const ChainBranch& trunk = trunk_of(*row.entry);
  return trunk.nodes.size() > trunk.omitted || !trunk.branches.empty();
}

const void* EntryTree::part_of(const Row& row) const {
  return row.branch ? static_cast<const void*>(row.branch) : row.entry;
}

char EntryTree::sign_of(size_t row) {
  return !can_open(rows_[row]) ? ' ' : open_.contains(part_of(rows_[row])) ? '-' : '+';
}

size_t EntryTree::toggle(size_t row) {
  if (!can_open(rows_[row])) row = rows_[row].head;
  if (!open_.erase(part_of(rows_[row]))) open_.insert(part_of(rows_[row]));
  list_rows();
  return row;
}

void EntryTree::open_all(const ChainBranch& branch, bool open) {
  open ? void(open_.insert(&branch)) : void(open_.erase(&branch));
  for (const ChainBranch& next : branch.branches) open_all(next, open);
}

void EntryTree::set_open(std::span<const Entry> entries, bool open) {
  std::vector<const Entry*> waiting;
  for (const Entry& entry : entries) waiting.push_back(&entry);
  while (!waiting.empty()) {
    const Entry& entry = *waiting.back();
    waiting.pop_back();
    for (const Entry& lower : entry.below) waiting.push_back(&lower);
    if (entry.paths.empty() && entry.below.empty()) continue;
    open ? void(open_.insert(&entry)) : void(open_.erase(&entry));
    if (open || trunks_.contains(&entry)) open_all(trunk_of(entry), open);
  }
  list_rows();
}

std::vector<const ChainBranch*> EntryTree::branches_to(size_t row) {
  const ChainBranch* trunk = &trunk_of(*rows_[row].entry);
  std::vector<const ChainBranch*> branches;
  for (; rows_[row].branch; row = rows_[row].head)
    if (rows_[row].starts_branch()) branches.push_back(rows_[row].branch);
  branches.push_back(trunk);
  std::ranges::reverse(branches);
  return branches;
}

void EntryTree::list_rows() {
  rows_.clear();
  for (const Entry& entry : table_.entries) add_entry(entry, 0, std::nullopt, !filter_);
}

// In a hierarchy, an entry passes the filter if one above or below it does.
bool EntryTree::add_entry(const Entry& entry, u32 depth, std::optional<u32> head, bool passed) {
  const u32 own = rows_.size();
  passed = passed || filter_(entry);
  rows_.push_back({&entry, nullptr, 0, depth, head.value_or(own)});
  const bool is_open = open_.contains(&entry);
  bool holds_match = false;
  if (is_open || !passed)
    for (const Entry& lower : entry.below) holds_match |= add_entry(lower, depth + 1, own, passed);
  if (is_open && passed && !entry.paths.empty()) add_branch(entry, trunk_of(entry), depth + 1, own);
  if (!is_open) rows_.resize(own + 1);
  if (!passed && !holds_match) rows_.resize(own);
  return passed || holds_match;
}

void EntryTree::add_branch(const Entry& entry, const ChainBranch& branch, u32 depth, u32 head) {
  u32 node = branch.omitted;
  if (!branch.value.empty()) {
    rows_.push_back({&entry, &branch, node++, depth++, head});
    head = rows_.size() - 1;
    if (!open_.contains(&branch)) return;
  }
  for (; node < branch.nodes.size(); ++node) rows_.push_back({&entry, &branch, node, depth, head});
  for (const ChainBranch& next : branch.branches) add_branch(entry, next, depth, head);
}

}  // namespace bt::tui
