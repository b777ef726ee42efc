#pragma once

#include <array>
#include <bit>

#include "binary/isa/instruction.h"

// A model of a processor's branch predictor, for one thread. It is of the TAGE family, as today's
// processors are, but is no copy of any.
//
// The history is the path of the last taken branches. Each of several tables is indexed by a longer
// stretch of it than the one before, and the longest stretch that has an entry predicts. A miss
// makes an entry for a longer one. A branch that has only ever gone one way skips the tables, and
// one on which they do worse than its plain bias is predicted by that.
//
// A conditional branch is known by where the straight code around it was entered, and by how many
// others came since. So the model needs no address of a branch that was not taken.
namespace bt::isa {

class Predictor {
 public:
  // The thread goes on at `address`, and no branch has led there.
  void start_at(u64 address) { site_ = address * kMix; }

  // These two take a thread's branches in order, and return whether each was mispredicted.
  [[gnu::always_inline]] bool pass_conditional() { return conditional(false); }
  [[gnu::always_inline]] bool take(Transfer transfer, u64 from, u8 length, u64 to) {
    bool missed = false;
    if (transfer == Transfer::kConditional) {
      missed = conditional(true);
    } else if (transfer == Transfer::kReturn) {
      missed = returns_[calls_-- % kReturns] != to;
    } else {
      if (transfer == Transfer::kIndirectJump || transfer == Transfer::kIndirectCall)
        missed = indirect(from, to);
      // A call of the next instruction only reads its address.
      if (transfer == Transfer::kIndirectCall ||
          (transfer == Transfer::kCall && to != from + length))
        returns_[++calls_ % kReturns] = from + length;
    }
    start_at(to);
    path_ = path_ * kMix + site_ + from * kOtherMix;
    paths_[++taken_ % paths_.size()] = path_;
    return missed;
  }

 private:
  static constexpr u64 kMix = 0x9e3779b97f4a7c15;
  static constexpr u64 kOtherMix = 0xbf58476d1ce4e5b9;
  static constexpr size_t kReturns = 32;
  static constexpr int kSiteBits = 15;
  static constexpr int kEntryBits = 12;
  static constexpr int kTargetBits = 10;
  // In taken branches.
  static constexpr std::array<u32, 5> kHistories = {3, 10, 28, 70, 180};
  static constexpr std::array<u32, 4> kTargetHistories = {0, 4, 14, 48};

  struct Site {
    enum class Ways : u8 { kNeverTaken, kAlwaysTaken, kBoth };

    Ways ways = Ways::kNeverTaken;
    i8 bias = 0;
    std::array<i8, 2> trust{};  // in a new entry and in a proven one, where they differ from it
  };
  // A tag, a bit for having been of use, and a counter whose upper half means taken.
  using Entry = u16;
  struct Target {
    u32 address = 0;  // the low half
    u16 tag = 0;
    u8 confidence = 0;
  };

  // A hash of the last `kLength` taken branches.
  template <u32 kLength>
  u64 recent() const {
    constexpr u64 kAgeing = [] {
      u64 power = 1;
      for (u32 i = 0; i < kLength; ++i) power *= kMix;
      return power;
    }();
    return path_ - paths_[(taken_ - kLength) % paths_.size()] * kAgeing;
  }

  [[gnu::always_inline]] bool conditional(bool taken) {
    // Those of one straight run are neighbours, for the host's cache.
    site_ += (u64{1} << (64 - kSiteBits)) + (kOtherMix >> (kSiteBits + 8));
    Site& site = sites_[site_ >> (64 - kSiteBits)];
    return site.ways != static_cast<Site::Ways>(taken) && by_history(site, taken);
  }
  bool by_history(Site& site, bool taken);
  bool indirect(u64 from, u64 to);

  u64 site_ = 0;
  u64 path_ = 0;  // a polynomial hash of all taken branches
  u32 taken_ = 0;
  u32 calls_ = 0;
  std::array<u64, 256> paths_{};  // its last values
  std::array<u64, kReturns> returns_{};
  std::array<Site, 1 << kSiteBits> sites_{};
  std::array<std::array<Entry, 1 << kEntryBits>, kHistories.size()> entries_{};
  std::array<std::array<Target, 1 << kTargetBits>, kTargetHistories.size()> targets_{};
};

}  // namespace bt::isa
