#pragma once

#include "record/x86/lookahead/process_memory.h"
#include "record/x86/lookahead/warm_arena.h"

namespace bt::record {

// Copies of the pages of fixed code that were read last, for all processes.
class FixedPages {
 public:
  FixedPages();

  // The bytes from `address`, which is in fixed code, to the end of its page. They stay valid until
  // make_room(). Null if they cannot be read or there is no room.
  u8* at(const ProcessMemory& memory, u64 address);
  void make_room();

 private:
  void start_anew();

  WarmArena arena_;
  u8* pages_ = nullptr;
  ArenaMap<std::pair<u64, u64>, u8*> known_;  // by code version and address
};

}  // namespace bt::record
