#pragma once

#include <array>
#include <cstring>

#include "base/file.h"
#include "base/interner.h"
#include "base/serial_numbers.h"
#include "replay/trace/block_cache.h"

// Nearly all packets of a busy thread are outcomes and targets, and a call into libipt for each
// would cost more than all the rest. They also repeat themselves: the same packet, met at the same
// place in the code, stands for the same few branches. So the code is walked once for each such
// pair, a *hop*, and after that a packet costs one look-up.
//
// A return that takes just a bit leads to a place that only the stack of calls knows. Its hop ends
// before it, and the next one has that address in place of a packet.
namespace bt::trace {

// The few kinds of packet that are read without libipt. Padding is skipped.
class PlainPackets {
 public:
  static constexpr u8 kTarget = 0x0d;
  static constexpr u8 kEnable = 0x11;

  PlainPackets(Bytes packets, u64 last_address)
      : next_(packets.data()), end_(next_ + packets.size()), last_address_(last_address) {}

  bool done() {
    while (next_ != end_ && *next_ == 0) [[unlikely]]++ next_;
    return next_ == end_;
  }
  // Each of these gives 0, and takes nothing, unless such a packet is next.

  // The oldest is the highest, below a marker bit.
  u8 take_outcomes() {
    constexpr u8 kExtended = 0x02;
    return done() || *next_ & 1 || *next_ == kExtended ? 0 : *next_++ >> 1;
  }
  u64 take_address(u8 kind) {
    static constexpr std::array<u8, 8> kSizes = {0, 2, 4, 6, 6, 0, 8, 0};
    constexpr unsigned kSignExtended = 3;
    if (done() || (*next_ & 0x1f) != kind) return 0;
    const unsigned form = *next_ >> 5;
    const ptrdiff_t size = kSizes[form];
    if (!size || end_ - next_ <= size) return 0;
    const u64 given = ~u64{0} >> (64 - 8 * size);
    u64 address = (payload() & given) | (last_address_ & ~given);
    if (form == kSignExtended) address = static_cast<i64>(address << 16) >> 16;
    if (address <= UINT8_MAX) return 0;  // no code is there, and it would pass for outcomes
    next_ += 1 + size;
    return last_address_ = address;
  }
  u64 take_time() {
    constexpr u8 kTime = 0x19;
    if (done() || *next_ != kTime || end_ - next_ < 8) return 0;
    const u64 counter = payload() << 8 >> 8;
    if (!counter) return 0;
    next_ += 8;
    return last_time_ = counter;
  }
  // Tracing stops, and the packet names no address.
  bool take_stop() {
    constexpr u8 kDisable = 0x01;
    if (done() || *next_ != kDisable) return false;
    ++next_;
    return true;
  }

  // 0 before the first.
  u64 last_time() const { return last_time_; }

 private:
  u64 payload() const {
    u64 bytes = 0;
    if (end_ - next_ > 8) [[likely]]
      std::memcpy(&bytes, next_ + 1, 8);
    else
      for (const u8* at = end_ - 1; at > next_; --at) bytes = bytes << 8 | *at;
    return bytes;
  }

  const u8* next_;
  const u8* end_;
  u64 last_address_;
  u64 last_time_ = 0;
};

// Where decoding stands, between two packets.
struct Position {
  u64 view = 0;  // of the code
  u64 address = 0;
  // Since the last branch:
  u64 start = 0;
  u32 instructions = 0;
  u8 passed = 0;
  u8 outcomes = 1;  // that wait for the address of a return, below a marker bit

  BT_COMPARED_BY(Position, view, address, start, instructions, passed, outcomes)
};

// For one thread.
class PlainDecoder {
 public:
  // Takes outcomes and targets, up to any other packet. Empty at any doubt; what `path` has got is
  // then of no use.
  std::optional<Position> follow(PlainPackets& packets, u64 start, BlockCache& blocks, Path& path);

 private:
  struct alignas(32) Hop {
    u64 answer = 0;  // outcomes, or an address; 0 in a free slot
    u32 from = 0;    // positions
    u32 to = 0;
    u32 times = 0;  // that the path has not yet been told of
    u32 first_branch = 0;
    u32 first_call = 0;
    u16 branches = 0;
    u8 calls = 0;                  // that it leaves open
    bool leaves_call : 1 = false;  // by a return that has a target of its own
    bool ends_before_return : 1 = false;
  };

  template <bool kFolds>
  std::optional<u32> hop_along(PlainPackets& packets, u32 position, BlockCache& blocks, Path& path);
  static Hop& slot_of(std::span<u8> table, u32 from, u64 answer);
  Hop* learn(u32 from, u64 answer, BlockCache& blocks, Path& path);
  bool walk(Hop& hop, BlockCache& blocks);
  u32 number_of(const Position& position);
  const Position& numbered(u32 number) const;
  void grow();
  void add_repeats(Path& path);

  // A hash table, in large pages: its busy slots lie far apart.
  MappedMemory table_ = MappedMemory::anonymous(sizeof(Hop) << 10);
  size_t hop_count_ = 0;
  std::vector<Hop*> counted_;  // those whose `times` are not 0
  SerialNumbers<Position> positions_;
  Branches branches_;
  std::vector<u64> calls_;  // return addresses
};

}  // namespace bt::trace
