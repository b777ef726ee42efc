#pragma once

#include "record/x86/exact_trace/seccomp_filters.h"

namespace bt::record::exact_trace {

// Makes a stopped thread run system calls for the recorder.
//
// The recorder may be killed in the middle of one. So the thread runs it in a few borrowed bytes,
// which go on to restore its signal mask and registers from its stack, and return to the program.
class RemoteCalls {
 public:
  // `memory` is the process's /proc/PID/mem. With `is_at_entry`, the thread is entering a system
  // call, and is left just before that call's instruction. `purpose` is for errors.
  RemoteCalls(const Tracee& thread, int memory, const SeccompFilters& filters, bool is_at_entry,
              std::string_view purpose);

  // Gives -1 and sets errno on failure. Throws Error if a filter forbids the call.
  i64 operator()(u64 number, const CallArguments& arguments);
  // The address, in the program, of the text "backtrail".
  u64 own_name() const { return detour_.stack_pointer - kNameSize; }

 private:
  static constexpr size_t kNameSize = 16;

  // Changes some of the program's bytes for as long as it lives.
  class BorrowedBytes {
   public:
    BorrowedBytes(int memory, u64 address, std::string_view content);
    BorrowedBytes(const BorrowedBytes&) = delete;
    ~BorrowedBytes();

   private:
    int memory_;
    off_t address_;
    std::string saved_;
  };

  const Tracee& thread_;
  const SeccompFilters& filters_;
  std::string_view purpose_;
  Tracee::Detour detour_;
  std::optional<BorrowedBytes> code_;
  std::optional<BorrowedBytes> stack_;
};

}  // namespace bt::record::exact_trace
