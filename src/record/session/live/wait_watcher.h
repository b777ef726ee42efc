#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "record/session/target/procfs.h"

namespace bt::record {

// A thread leaving or entering a CPU.
struct Switch {
  enum class Kind : u8 { kIn, kBlocks, kIsPreempted };

  i32 pid = 0;
  i32 tid = 0;
  i32 cpu = 0;
  u64 time = 0;
  Kind kind = Kind::kIn;

  // Nothing for another type of record.
  static std::optional<Switch> of(const perfdata::Record& record);
};

// The stack of a thread that seemed to be blocked. It is true only if the thread was blocked from
// `began` to `ended`, which later records tell.
struct Glimpse {
  i32 tid = 0;
  u64 began = 0;
  u64 ended = 0;
  BlockedAt place{};
  std::vector<u8> stack;
  bool is_filled = false;  // the stack may go on
};

// Reads the stacks of blocked threads, once in each wait, without stopping them.
class WaitWatcher {
 public:
  // The time between two looks, and so the shortest wait that is sure to be seen.
  static constexpr u64 kInterval = 1'000'000;

  explicit WaitWatcher(i32 clock) : clock_(clock) {}

  // The records of one look may come in any order.
  void note(const perfdata::Record& record);
  void look(std::vector<Glimpse>& glimpses);

 private:
  std::optional<Glimpse> read_stack(i32 pid, i32 tid);

  i32 clock_;
  absl::flat_hash_map<i32, Switch> changed_;  // each thread's latest since the last look
  std::map<i32, Switch> unseen_;
  i32 next_thread_ = 0;
  std::vector<u8> buffer_;
};

}  // namespace bt::record
