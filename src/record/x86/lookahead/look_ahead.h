#pragma once

#include <functional>

#include "record/x86/lookahead/decoded_blocks.h"
#include "record/x86/lookahead/time_model.h"

// Without branch hardware, nothing says where a stopped thread has been. But where it is about to
// go follows from its registers and its memory, so the look-ahead runs its next instructions in the
// recorder, and notes the branches that they take.
//
// Code is decoded a block at a time (DecodedBlocks), and a block's bytes are compared before it is
// used again, as the program may have rewritten them. The commonest instructions are emulated
// (common_instructions). Most others run on the recorder's own CPU, with their memory operand in a
// buffer (NativeRunner), so that nobody has to describe what thousands of instructions do. Memory
// is fetched as it is read, and stores go to the copy alone (MemoryCopy).
//
// Two things must stay true. The program is never changed: nothing is written to it, and no code
// runs in it. And nothing is guessed: at a system call, an instruction whose result cannot be
// known, memory that cannot be read, or a wait for another thread, the path ends and says why.
// `record --check-branches` holds each path against single-stepping.
namespace bt::record {

// Why a look-ahead ended.
enum class Ending : u8 {
  kNotYet,
  kFull,
  kSystemCall,
  kUnknowableInstruction,
  kInaccessibleMemory,
  kFault,
  kSpinWait,
  kUnsupportedState,  // the look-ahead could not start
};

struct TakenBranch {
  u64 from = 0;
  u64 to = 0;
  isa::Transfer transfer = isa::Transfer::kNone;
  u8 length = 0;  // of its instruction

  bool operator==(const TakenBranch&) const = default;
};

// The stack pointer has a new value when the thread gets to `ip`.
struct StackMove {
  u64 ip = 0;
  u32 branches = 0;       // taken so far
  u32 stack_pointer = 0;  // less the one at the path's start, modulo 2^32
};

// What a thread is about to do.
struct Path {
  std::vector<TakenBranch> branches;  // oldest first
  std::vector<StackMove> stack_moves;
  CpuRegisters registers;  // at its end
  size_t instructions = 0;
  Ending ending = Ending::kFull;
};

// Runs a stopped thread's next instructions on a copy of its registers and memory, until it has
// run enough of them or meets something whose outcome cannot be known. It never guesses.
class LookAhead {
 public:
  // Fills the area from the thread. It is called only if a vector instruction turns up.
  using FetchVectors = std::function<bool(VectorState&)>;

  // The path is valid until the next call. `instructions` includes TimeModel's stalls.
  const Path& run(const CpuRegisters& start, u64 instructions, MemoryCopy& memory,
                  const FetchVectors& fetch_vectors);

 private:
  Ending run_block(const Block& block);
  // Each of these has no effect unless it returns kNotYet.
  Ending execute(const Operation& op);
  Ending run_native(const Operation& op);
  Ending run_string(const Operation& op);
  Ending gather(const Operation& op);
  Ending scatter(const Operation& op);
  Ending pop(const Operation& op);
  Ending jump_or_call(const Operation& op);

  bool run_integer(const Operation& op);
  bool have_vectors();
  // Calls `visit(address, offset in the vector)` for each element under the mask, while it is true.
  bool for_each_element(const Operation& op, const std::function<bool(u64, size_t)>& visit) const;
  u64 address_of(const Operation& op, i64 vector_index = 0) const;
  std::optional<u64> value_of(const Operation& op);
  bool push(u64 value);
  void branch_to(u64 target, const Operation& op);
  u64& reg(size_t number) { return path_.registers.general[number]; }

  VectorState vectors_;
  NativeRunner runner_;
  DecodedBlocks blocks_{runner_};
  TimeModel time_model_;
  Path path_;
  MemoryCopy* memory_ = nullptr;
  const FetchVectors* fetch_vectors_ = nullptr;  // null once they are here
  u64 next_ip_ = 0;
  bool has_branched_ = false;
  u64 work_left_ = 0;
  u64 first_stack_pointer_ = 0;
  std::vector<u8> string_;
};

}  // namespace bt::record
