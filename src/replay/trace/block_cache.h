#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <functional>

#include "replay/trace/path.h"

namespace bt::trace {

// The code that a traced process had. Any thread may ask.
class CodeSource {
 public:
  virtual ~CodeSource() = default;
  // Fills as much of `into` as is known, and returns how much.
  virtual size_t read(const Context& context, u64 address, std::span<u8> into) const = 0;
  virtual bool in_one_mapping(const Context& context, u64 first, u64 second) const = 0;
  // Equal for two times of one process if its code did not change between them.
  virtual u64 version(const Context& context) const = 0;
};

// Straight code, up to and with its first instruction that can branch.
struct alignas(64) Block {
  u64 start = 0;
  u64 last = 0;          // the address of the last instruction
  u64 target = 0;        // of that, if it is a direct branch
  u64 view = 0;          // in which the bytes were last seen
  u32 instructions = 0;  // 0 if there is no code
  u8 last_length = 0;
  isa::Transfer transfer = isa::Transfer::kNone;
  isa::Mode mode = isa::Mode::kX86_64;
  Block* taken = nullptr;      // guesses: where its branch led last time,
  Block* following = nullptr;  // and what starts at its end
  std::string bytes;
  std::string lengths;  // of its instructions

  u64 end() const { return last + last_length; }
};

// Decodes each block once. For one thread.
class BlockCache {
 public:
  explicit BlockCache(const CodeSource& source) : source_(source) {}

  void look_at(const Context& context);
  // Equal for two contexts only if their code is.
  u64 view() const { return view_; }

  // `guess` saves the look-up if it is right, and is made right.
  Block& at(u64 address, Block*& guess) {
    if (!guess || guess->start != address || guess->view != view_) [[unlikely]]
      guess = &at(address);
    return *guess;
  }
  Block& at(u64 address);
  // Also true if nothing is mapped at either.
  bool in_one_mapping(u64 first, u64 second) const {
    return source_.in_one_mapping(context_, first, second);
  }
  // For the target of an indirect branch.
  Block*& guess_for(u64 address) { return guesses_[(address ^ address >> 12) % kGuesses]; }

  // How many of the block's instructions come before `address`; empty if none starts there.
  static std::optional<u32> instructions_before(const Block& block, u64 address);
  // Calls `visit(address)` for the straight code from `start` up to `end`.
  void for_each_instruction(u64 start, u64 end, const std::function<void(u64)>& visit);
  // The same, for `count` instructions.
  void for_each_of(u64 start, u64 count, const std::function<void(u64)>& visit);
  // Calls `visit(block)` for the first `count` blocks from `start` that end in a conditional
  // branch.
  void for_each_conditional(u64 start, u64 count, const std::function<void(const Block&)>& visit);
  // The address that is `count` instructions on, with no branch taken.
  u64 skip(u64 address, u64 count);

 private:
  static constexpr size_t kGuesses = 4096;

  // Returns the first address at which `goes_on` is false, or there is no code.
  template <class Visit>
  u64 walk(u64 address, const Visit& goes_on);
  void decode(Block& block, Bytes code) const;

  const CodeSource& source_;
  Context context_;
  u64 view_ = 0;  // stands for a process, a version of its code and a mode
  absl::flat_hash_map<std::tuple<i32, u64, isa::Mode>, u64> views_;
  absl::flat_hash_map<u64, Block*> by_address_;
  std::deque<Block> blocks_;
  std::vector<Block*> guesses_ = std::vector<Block*>(kGuesses);
};

}  // namespace bt::trace
