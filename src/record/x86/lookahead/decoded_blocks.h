#pragma once

#include "record/x86/lookahead/memory_copy.h"
#include "record/x86/lookahead/operation.h"
#include "record/x86/lookahead/warm_arena.h"

namespace bt::record {

// Prepared instructions up to the next branch. A look-ahead starts with cold CPU caches, so its
// time goes by the cache lines that it touches: a block lies in one piece and links to the next.
struct Block {
  u64 address = 0;
  u64 code_version = 0;       // in which its bytes were last seen, if they cannot change within one
  Block* successors[2] = {};  // as last time, after falling through and after a branch
  std::span<const Operation> operations;
  const u8* code = nullptr;
};

// Blocks by address, shared by all processes. A block is used only if its bytes are still there, so
// code that a JIT replaces needs no invalidation.
class DecodedBlocks {
 public:
  explicit DecodedBlocks(NativeRunner& runner);

  // Null if there is no valid instruction at `address`. `guess` may be null, or any block.
  Block* find(u64 address, Block* guess, MemoryCopy& memory);
  // Bounds the memory in use. Every block becomes invalid.
  void forget_all_if_large();

 private:
  Block* make_block(u64 address, Bytes code);
  std::optional<Operation> rare_operation_at(Bytes code);
  template <class T>
  T* store(std::span<const T> items);

  NativeRunner& runner_;
  WarmArena arena_;
  size_t stored_bytes_ = 0;
  ArenaMap<u64, Block*> blocks_;
  ArenaMap<std::string_view, const Operation*> operations_;  // by their bytes
  std::vector<Operation> new_operations_;
};

}  // namespace bt::record
