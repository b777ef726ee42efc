#pragma once

#include "trace/block_cache.h"

namespace bt::trace {

// Where decoding stands, between two packets.
struct Position {
  u64 address = 0;
  u32 instructions = 0;  // since the last branch
};

// A shortcut for the packets after a synchronization point at `start`, if they hold nothing but
// outcomes and targets, as nearly all of a busy thread's do: a call into libipt for each would
// cost more than all the rest. Empty, with `path` as it was, at any other packet or any doubt.
std::optional<Position> follow_plain_packets(Bytes packets, u64 start, BlockCache& blocks,
                                             Path& path);

}  // namespace bt::trace
