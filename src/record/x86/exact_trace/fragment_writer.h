#pragma once

#include "record/x86/exact_trace/assembler.h"
#include "record/x86/exact_trace/source_block.h"

// Writes the x86 code of one fragment: the block's instructions, mended where they depend on their
// own address, and then its exits, which append to the log.
//
// The added code may use neither the flags nor the stack, whose red zone is the program's. So it
// spills registers to the thread's state page, counts with lea, and tests with jrcxz. A signal can
// stop a thread at any of its instructions, so a record counts only from its last store, and a
// Fragment says for each offset which of the program's instructions is next, and what is spilled.
// Other threads run the code while an exit is linked, so each such jump is placed where one store
// can change it.
namespace bt::record::exact_trace {

// The code through which threads ask the recorder for help: a system call that does nothing.
// Signals would be cheaper, but the kernel resets the handler of a blocked one that it forces.
// The recorder never lets it return. If it does, the recorder has died, and the thread goes back to
// the program's own code.
struct Stubs {
  static constexpr u32 kLookupFailed = 0;  // rax and rcx are spilled; an empty table leads here

  u32 trap = 0;  // rcx is spilled
  u32 after_trap = 0;
  u32 timed_resume = 0;  // goes on at the state's `target`

  static Stubs write(Assembler& out, bool is_timed);
};

// The most bytes that one fragment can take.
inline constexpr u32 kLongestFragment = 128 << 10;
// From a fragment's `compare`, the displacement that leads to the next fragment to compare with.
inline constexpr u32 kNextInTable = 26;

struct FragmentStyle {
  bool check_code = false;  // the code can change without a system call
  bool log_stack_pointer = false;
  bool is_function_entry = false;
  bool is_timed = false;
};

// Fills in the offsets of `fragment`, whose index is `index`, and appends its exits, unlinked.
void write_fragment(const SourceBlock& block, const FragmentStyle& style, const Stubs& stubs,
                    u32 index, Fragment& fragment, std::vector<Exit>& exits, Assembler& out);

}  // namespace bt::record::exact_trace
