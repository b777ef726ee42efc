#include "replay/process/address_space.h"

#include <absl/hash/hash.h>

namespace bt::process {
namespace {

using Node = AddressSpace::Node;
using Arena = AddressSpace::Arena;

const Node* copy(const Node& node, const Node* below, const Node* above, Arena& arena) {
  if (below == node.below && above == node.above) return &node;
  return &arena.nodes.emplace_back(Node{node.mapping, below, above, node.start, node.priority});
}

// The mappings that start below `address`, and the others.
std::pair<const Node*, const Node*> split(const Node* node, u64 address, Arena& arena) {
  if (!node) return {};
  if (node->start < address) {
    const auto [low, high] = split(node->above, address, arena);
    return {copy(*node, node->below, low, arena), high};
  }
  const auto [low, high] = split(node->below, address, arena);
  return {low, copy(*node, high, node->above, arena)};
}

const Node* join(const Node* low, const Node* high, Arena& arena) {
  if (!low || !high) return low ? low : high;
  if (low->priority > high->priority)
    return copy(*low, low->below, join(low->above, high, arena), arena);
  return copy(*high, join(low, high->below, arena), high->above, arena);
}

const Node* leaf(const Mapping& mapping, Arena& arena) {
  if (!mapping.object || mapping.start == mapping.end) return nullptr;
  // Abseil seeds its hash per run, so no recording can be built to unbalance the tree.
  const u64 priority = absl::Hash<u64>()(arena.nodes.size());
  return &arena.nodes.emplace_back(
      Node{&arena.mappings.emplace_back(mapping), nullptr, nullptr, mapping.start, priority});
}

}  // namespace

AddressSpace AddressSpace::with(const Mapping& mapping, Arena& arena) const {
  AddressSpace result = *this;
  result.version_ = ++arena.versions;
  result.root_ = insert(root_, mapping, arena);
  return result;
}

AddressSpace AddressSpace::with_overlay(const Mapping& mapping, Arena& arena) const {
  AddressSpace result = *this;
  result.version_ = ++arena.versions;
  result.overlay_ = insert(overlay_, mapping, arena);
  return result;
}

const Node* AddressSpace::insert(const Node* root, Mapping mapping, Arena& arena) {
  if (mapping.start >= mapping.end) return root;
  mapping.serial = arena.versions;
  Mapping head;
  Mapping tail;
  if (const Mapping* first = find_in(root, mapping.start)) {
    head = *first;
    head.end = mapping.start;
  }
  if (const Mapping* last = find_in(root, mapping.end - 1)) {
    tail = *last;
    tail.offset = last->offset_of(mapping.end);
    tail.start = mapping.end;
  }
  const auto [low, rest] = split(root, head.object ? head.start : mapping.start, arena);
  const Node* high = split(rest, mapping.end, arena).second;
  const Node* middle =
      join(join(leaf(head, arena), leaf(mapping, arena), arena), leaf(tail, arena), arena);
  return join(join(low, middle, arena), high, arena);
}

}  // namespace bt::process
