#pragma once

#include "record/x86/exact_trace/translated_space.h"

// The system calls that matter to the translator. Registers are as at the call's entry or exit.
namespace bt::record::exact_trace {

// Why the program cannot make this call under the translator, or null.
const char* refusal_of_syscall(const Registers& entry, const TranslatedSpace& space);

// CLONE_* for a call that makes a thread or a process; else 0.
u64 clone_flags(const Registers& entry, const TranslatedSpace& space);

// Drops the translations of code that the call may have unmapped or made writable.
void forget_changed_code(const Registers& exit, TranslatedSpace& space);

// mlockall(MCL_CURRENT) would take in the translator's region: gigabytes, which few users may lock.
// So the call does only its other part, and the program's own mappings are then locked one by one.
// Turns the call at `entry` into that other part. False, with nothing changed, for any other call,
// and for one that would fail untraced too.
bool leave_out_current_mappings(pid_t thread, Registers& entry, const SeccompFilters& filters);
// At the call's exit. `flags` are mlockall's, and `instruction` is where a system call stands.
void lock_own_mappings(const Tracee& thread, u64 instruction, u64 flags,
                       const TranslatedSpace& space);

}  // namespace bt::record::exact_trace
