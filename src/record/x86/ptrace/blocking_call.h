#pragma once

#include <chrono>
#include <vector>

#include "record/x86/ptrace/tracee.h"

namespace bt::record {

// A system call that a signal cuts short even when no handler runs, and that the kernel never
// restarts: a wait that then fails with EINTR, or a transfer that returns what it has moved so far.
class BlockingCall {
 public:
  // Whether a call with this number can be one.
  static bool is_possible(u64 number);
  // Empty unless the call that `thread` is leaving would have gone on without a signal.
  static std::optional<BlockingCall> cut_short(const Tracee& thread, const Registers& exit);

  std::optional<std::chrono::nanoseconds> timeout() const { return timeout_; }
  i64 result_after_timeout() const { return result_after_timeout_; }
  // The bytes that it has to move; 0 if it may return with any number.
  u64 size() const { return size_; }
  // Turns the call's registers into those of one that moves some or all of the rest.
  void skip(u64 done, Registers& registers) const;

 private:
  struct Kind;
  struct Buffer {
    u64 address;
    u64 size;
  };

  static const Kind* kind_of(u64 number);
  bool examine_file(const Tracee& thread, const CallArguments& arguments, bool has_failed);
  void read_buffers(const Tracee& thread, const CallArguments& arguments);

  const Kind* kind_ = nullptr;
  std::optional<std::chrono::nanoseconds> timeout_;
  i64 result_after_timeout_ = 0;
  u64 size_ = 0;
  std::vector<Buffer> buffers_;  // of a call that takes a list of them
};

}  // namespace bt::record
