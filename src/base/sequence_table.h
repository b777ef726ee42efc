#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>
#include <absl/types/span.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "base/types.h"

namespace bt {

using Sequence = std::span<const u32>;

// Memory for many short sequences, which stay where they are.
class SequenceStore {
 public:
  Sequence keep(Sequence sequence) {
    if (space_.size() < sequence.size()) {
      block_size_ = std::max(std::min(2 * block_size_, kLargestBlock), sequence.size());
      blocks_.push_back(std::make_unique_for_overwrite<u32[]>(block_size_));
      space_ = {blocks_.back().get(), block_size_};
    }
    std::ranges::copy(sequence, space_.begin());
    return std::exchange(space_, space_.subspan(sequence.size())).first(sequence.size());
  }

 private:
  static constexpr size_t kLargestBlock = size_t{1} << 16;

  std::vector<std::unique_ptr<u32[]>> blocks_;
  std::span<u32> space_;
  size_t block_size_ = 128;
};

// Keeps one value for each distinct sequence of numbers, updated from any thread.
template <class Value>
class SequenceTable {
 public:
  struct Row {
    Sequence sequence;
    Value value;
  };

  // Calls `change(Value&)` under a lock. The value of a new sequence starts as Value().
  template <class Change>
  void update(Sequence sequence, const Change& change) {
    const Probe probe{sequence, absl::Hash<absl::Span<const u32>>()(sequence)};
    Shard& shard = shards_[probe.hash >> 32 & (kShards - 1)];
    const std::scoped_lock lock(shard.mutex);
    const auto found = shard.index.lazy_emplace(probe, [&](const auto& construct) {
      construct(
          Slot{&shard.rows.emplace_back(Row{shard.store.keep(sequence), Value()}), probe.hash});
    });
    change(found->row->value);
  }

  // For a sequence that is known to have no row yet, and to get no update. Not beside other
  // threads.
  Value& add_distinct(Sequence sequence) {
    Shard& shard = shards_.front();
    return shard.rows.emplace_back(Row{shard.store.keep(sequence), Value()}).value;
  }

  // Ends the updates. The order of the rows depends on timing.
  std::vector<const Row*> finish() {
    std::vector<const Row*> rows;
    for (Shard& shard : shards_) {
      shard.index = {};
      for (const Row& row : shard.rows) rows.push_back(&row);
    }
    return rows;
  }

 private:
  static constexpr size_t kShards = 64;

  struct Probe {
    Sequence sequence;
    size_t hash;
  };
  struct Slot {
    Row* row;
    size_t hash;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(const auto& key) const { return key.hash; }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const Slot& a, const Slot& b) const { return a.row == b.row; }
    bool operator()(const Slot& slot, const Probe& probe) const {
      return slot.hash == probe.hash && std::ranges::equal(slot.row->sequence, probe.sequence);
    }
  };
  struct alignas(64) Shard {
    std::mutex mutex;
    absl::flat_hash_set<Slot, Hash, Equal> index;
    std::deque<Row> rows;
    SequenceStore store;
  };

  std::vector<Shard> shards_{kShards};
};

}  // namespace bt
