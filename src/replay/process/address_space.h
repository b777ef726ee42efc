#pragma once

#include <deque>

#include "base/types.h"

namespace bt::symbols {
class Object;
}

namespace bt::process {

struct Mapping {
  u64 start = 0;
  u64 end = 0;
  u64 offset = 0;  // of `start` within the object
  const symbols::Object* object = nullptr;
  bool executable = false;
  u32 serial = 0;  // within one arena, equal only for the remains of one mapping; never 0 there

  bool contains(u64 address) const { return address - start < end - start; }
  u64 offset_of(u64 address) const { return address - start + offset; }
};

// What a process had mapped at one moment. It never changes: mapping something gives a new
// address space that shares all but a logarithmic part with the old. So a fork copies a pointer,
// and any thread can look into any past moment without a lock.
class AddressSpace {
 public:
  struct Node {
    const Mapping* mapping;
    const Node* below;
    const Node* above;
    u64 start;
    u64 priority;  // a treap: no child's is higher
  };
  // Owns the memory of all address spaces made with it.
  struct Arena {
    std::deque<Mapping> mappings;
    std::deque<Node> nodes;
    u32 versions = 0;
  };

  const Mapping* find(u64 address) const {
    if (overlay_) [[unlikely]]
      if (const Mapping* mapping = find_in(overlay_, address)) return mapping;
    return find_in(root_, address);
  }

  // The new mapping replaces whatever it overlaps. Without an object it only unmaps.
  AddressSpace with(const Mapping& mapping, Arena& arena) const;
  // A JIT compiler's functions lie over the memory that holds them, and with() leaves them there:
  // such memory is mapped anew each time that its rights change.
  AddressSpace with_overlay(const Mapping& mapping, Arena& arena) const;
  bool has_overlay() const { return overlay_; }

  // Within one arena, equal only for copies of each other.
  u32 version() const { return version_; }

 private:
  static const Mapping* find_in(const Node* node, u64 address) {
    const Mapping* candidate = nullptr;
    while (node) {
      const bool starts_before = node->start <= address;
      if (starts_before) candidate = node->mapping;
      node = starts_before ? node->above : node->below;
    }
    return candidate && address < candidate->end ? candidate : nullptr;
  }
  static const Node* insert(const Node* root, Mapping mapping, Arena& arena);

  const Node* root_ = nullptr;
  const Node* overlay_ = nullptr;
  u32 version_ = 0;
};

}  // namespace bt::process
