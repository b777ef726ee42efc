#pragma once

#include "record/translate/address_space.h"

// mlockall(MCL_CURRENT) would take in the translator's region: gigabytes, which few users may lock.
// So the call does only its other part, and the program's own mappings are then locked one by one.
namespace bt::record::translate {

// Turns the call at `entry` into that other part. False, with nothing changed, for any other call,
// and for one that would fail untraced too.
bool leave_out_current_mappings(pid_t thread, Registers& entry, const SeccompFilters& filters);
// At the call's exit. `flags` are mlockall's, and `instruction` is where a system call stands.
void lock_own_mappings(const Tracee& thread, u64 instruction, u64 flags, const AddressSpace& space);

}  // namespace bt::record::translate
