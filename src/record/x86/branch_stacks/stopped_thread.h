#pragma once

#include "record/x86/lookahead/look_ahead.h"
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

enum class Verdict : u8 { kConfirmed, kRefuted, kInterrupted };

// Single-steps the real thread along a predicted path. It must take the same branches, and arrive
// with the same registers. This uses nothing of the look-ahead, so it can serve as its oracle.
// `step` runs one instruction, and is false if something else has happened to the thread.
Verdict check_by_stepping(const Tracee& thread, const Path& path,
                          const std::function<bool()>& step);

}  // namespace bt::record
