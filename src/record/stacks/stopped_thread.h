#pragma once

#include <sys/types.h>

#include <optional>

#include "record/lookahead/process_memory.h"
#include "record/lookahead/registers.h"

// Looking into a thread that is in a ptrace stop. Each fails if the thread has been killed.
namespace bt::record {

struct ThreadState {
  CpuRegisters registers;
  u64 code_segment = 0;
  u64 stack_segment = 0;
  i64 system_call = -1;  // the one that the thread is returning from, if any

  bool is_64_bit() const { return code_segment == 0x33; }
};

// Where the thread has registered its restartable sequences; size 0 if it has not.
struct RseqArea {
  u64 address = 0;
  u32 size = 0;
  std::optional<u32> cpu;  // on which it ran last
  u64 sequence = 0;        // the descriptor of the one that it may be in
};

std::optional<ThreadState> read_thread_state(pid_t thread);
bool read_vector_state(pid_t thread, VectorState& state);
RseqArea read_rseq_area(pid_t thread, const ProcessMemory& memory);
std::optional<u64> read_thread_word(pid_t thread, u64 address);
void set_system_call_result(pid_t thread, i64 result);

}  // namespace bt::record
