#pragma once

#include "record/x86/lookahead/memory_copy.h"
#include "record/x86/lookahead/registers.h"
#include "record/x86/ptrace/tracee.h"

// What a look-ahead needs of a thread that is in a ptrace stop.
namespace bt::record {

CpuRegisters cpu_registers(const Registers& registers);
bool read_vectors(const Tracee& thread, VectorState& state);
// The registers to start from, unless the thread may do something else than go on from there.
// `copy` is told of what the kernel changes when the thread resumes.
std::optional<CpuRegisters> prepare_look_ahead(const Tracee& thread, const ProcessMemory& memory,
                                               MemoryCopy& copy);

}  // namespace bt::record
