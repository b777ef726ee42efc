#include "binary/isa/predictor.h"

#include <algorithm>
#include <utility>

namespace bt::isa {
namespace {

constexpr u32 kCounter = 7;
constexpr u32 kWeaklyTaken = 4;
constexpr u32 kUseful = 8;
constexpr u32 kTag = 0xfff0;
constexpr int kMostBias = 31;
constexpr int kMostTrust = 31;
constexpr u8 kMostConfidence = 3;

void move_towards(i8& counter, bool up, int most) {
  counter = static_cast<i8>(std::clamp(counter + 2 * up - 1, -most - 1, most));
}

template <size_t kCount, class Visit>
[[gnu::always_inline]] inline void unrolled(const Visit& visit) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) __attribute__((always_inline)) {
    (visit(std::integral_constant<size_t, kIndex>()), ...);
  }
  (std::make_index_sequence<kCount>());
}

}  // namespace

bool Predictor::by_history(Site& site, bool taken) {
  if (site.ways != Site::Ways::kBoth) [[unlikely]] {
    const bool is_new = site.ways == Site::Ways::kNeverTaken;
    site.ways = is_new ? Site::Ways::kAlwaysTaken : Site::Ways::kBoth;
    return true;
  }
  constexpr size_t kTables = kHistories.size();
  const u64 branch = site_ * kOtherMix;
  const auto look_up = [&](auto table) __attribute__((always_inline)) {
    const u64 hash = recent<kHistories[table]>() + branch;
    return std::pair(&entries_[table][hash >> (64 - kEntryBits)], static_cast<Entry>(hash >> 32));
  };
  Entry* longest = nullptr;
  unrolled<kTables>([&](auto table) __attribute__((always_inline)) {
    const auto [entry, tag] = look_up(table);
    longest = (*entry ^ tag) & kTag ? longest : entry;
  });

  const bool by_bias = site.bias >= 0;
  move_towards(site.bias, taken, kMostBias);
  bool by_entry = by_bias;
  bool predicted = by_bias;
  if (longest) {
    const u32 counter = *longest & kCounter;
    by_entry = counter >= kWeaklyTaken;
    *longest += taken ? counter < kCounter : -(counter > 0);
    if (by_entry != by_bias) {
      i8& trust = site.trust[counter == 0 || counter == kCounter];
      predicted = trust >= 0 ? by_entry : by_bias;
      move_towards(trust, by_entry == taken, kMostTrust);
    }
    *longest = by_entry == taken ? *longest | kUseful : *longest & ~kUseful;
  }
  if (by_entry == taken) return predicted != taken;

  // An entry that was of use is spared once.
  int wanted = 2;
  unrolled<kTables>([&](auto table) __attribute__((always_inline)) {
    const auto [entry, tag] = look_up(table);
    if (!wanted || (longest && entry <= longest)) return;
    const bool is_spared = *entry & kUseful;
    *entry = is_spared ? *entry & ~kUseful : (tag & kTag) | (kWeaklyTaken - !taken);
    wanted -= !is_spared;
  });
  return predicted != taken;
}

bool Predictor::indirect(u64 from, u64 to) {
  constexpr size_t kTables = kTargetHistories.size();
  std::array<Target*, kTables> targets;
  std::array<u16, kTables> tags;
  size_t matched = 0;  // the tables up to the longest that has an entry
  unrolled<kTables>([&](auto table) __attribute__((always_inline)) {
    const u64 hash = recent<kTargetHistories[table]>() + from * kMix;
    targets[table] = &targets_[table][hash >> (64 - kTargetBits)];
    tags[table] = static_cast<u16>(hash >> 32);
    matched = targets[table]->tag == tags[table] ? table + 1 : matched;
  });
  const auto address = static_cast<u32>(to);
  if (matched) {
    Target& target = *targets[matched - 1];
    if (target.address == address) {
      target.confidence += target.confidence < kMostConfidence;
      return false;
    }
    target.confidence ? void(--target.confidence) : void(target.address = address);
  }
  for (size_t table = matched; table < kTables; ++table) {
    if (targets[table]->confidence == 0) {
      *targets[table] = {address, tags[table]};
      break;
    }
    --targets[table]->confidence;
  }
  return true;
}

}  // namespace bt::isa
