#pragma once

#include "record/translate/address_space.h"

// The system calls that matter to the translator. Registers are as at the call's entry or exit.
namespace bt::record::translate {

// Why the program cannot make this call under the translator, or null.
const char* refusal_of_syscall(const Registers& entry, const AddressSpace& space);

// CLONE_* for a call that makes a thread or a process; else 0.
u64 clone_flags(const Registers& entry, const AddressSpace& space);

// Drops the translations of code that the call may have unmapped or made writable.
void forget_changed_code(const Registers& exit, AddressSpace& space);

}  // namespace bt::record::translate
