#pragma once

#include <sys/mman.h>

#include <array>
#include <vector>

#include "base/byte_reader.h"
#include "record/x86/lookahead/arithmetic.h"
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

// A private, writable copy of a stopped thread's memory, fetched in pieces as they are touched.
// An access fails wherever the thread's own would fault.
class MemoryCopy {
 public:
  // Forgets everything: each look-ahead sees the code and data of its own moment.
  void reset(ProcessMemory& source, pid_t thread);
  // Makes accesses to a range fail, because the kernel changes it when the thread resumes.
  void forbid(u64 start, u64 size);

  bool read(u64 address, std::span<u8> out);
  bool write(u64 address, Bytes bytes);
  bool can_write(u64 address, size_t size);
  // Of 1 to 8 bytes. Above them, what is read is undefined.
  bool read_integer(u64 address, size_t size, u64& value) {
    const u8* word = word_at_hand(address, PROT_READ, PROT_READ);
    if (!word) return read(address, {reinterpret_cast<u8*>(&value), size});
    value = load<u64>(word);
    return true;
  }
  bool write_integer(u64 address, size_t size, u64 value) {
    u8* word = word_at_hand(address, PROT_WRITE | PROT_EXEC, PROT_WRITE);
    if (!word) return write(address, {reinterpret_cast<const u8*>(&value), size});
    value = load<u64>(word) ^ zero_extended(load<u64>(word) ^ value, size);
    std::memcpy(word, &value, sizeof value);
    return true;
  }
  std::optional<u64> read_word(u64 address) {
    u64 word = 0;
    return read_integer(address, sizeof word, word) ? std::optional(word) : std::nullopt;
  }
  // At least the longest instruction's worth, or what there is. Valid until the next call.
  Bytes code_at(u64 address);
  bool is_code(u64 address);
  // Fixed code stays the same for as long as the version does. Version 0 promises nothing.
  bool is_fixed_code(u64 address, size_t size) const {
    return source_->is_fixed_code(address, size);
  }
  u64 code_version() const { return source_->code_version(); }
  size_t pieces() const { return pieces_.size(); }
  // Whether executable memory has been written since the last call.
  bool take_write_to_code() { return std::exchange(wrote_to_code_, false); }

 private:
  static constexpr size_t kPieceSize = 1024;
  static constexpr size_t kArenaSize = 2 << 20;

  struct Piece {
    u64 start;
    u32 protection;  // 0 if it could not be read
    u8* bytes;       // for fixed code, which is never written, in `fixed_pages_`
  };

  // The 8 bytes at `address`, if they lie in a recent piece whose `tested` rights are `wanted`.
  u8* word_at_hand(u64 address, u32 tested, u32 wanted) {
    const Piece& piece = recent_[address / kPieceSize % recent_.size()];
    if (address - piece.start > kPieceSize - 8) return nullptr;
    if ((piece.protection & tested) != wanted || is_forbidden(address, 8)) return nullptr;
    return piece.bytes + (address - piece.start);
  }
  bool is_forbidden(u64 address, size_t size) const {
    return address < forbidden_end_ && address + size > forbidden_start_;
  }
  const MemoryRegion* region_at(u64 address);
  // If it is not here yet, the pieces for `size` bytes come with it, as far as its page goes.
  Piece piece_at(u64 address, size_t size = 1);
  Piece fetch(u64 start, size_t size);
  // Calls `visit(part, offset)` for each part of the range that lies in one piece.
  template <class Visit>
  bool for_each_part(u64 address, size_t size, u32 needed, const Visit& visit);

  ProcessMemory* source_ = nullptr;
  pid_t thread_ = 0;
  u64 forbidden_start_ = 0;
  u64 forbidden_end_ = 0;
  std::vector<MemoryRegion> regions_;
  FixedPages fixed_pages_;
  WarmArena arena_{kArenaSize, kArenaSize};
  absl::flat_hash_map<u64, Piece> pieces_;
  std::array<Piece, 64> recent_{};
  std::array<u8, 128> joined_code_{};
  bool wrote_to_code_ = false;
};

}  // namespace bt::record
