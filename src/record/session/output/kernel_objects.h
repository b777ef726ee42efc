#pragma once

#include <vector>

#include "formats/perfdata/writer_records.h"

// The code that the running kernel brings: its own, its modules' and the vDSO.
namespace bt::record {

inline constexpr std::string_view kKernelName = "[kernel.kallsyms]";
inline constexpr std::string_view kVdsoName = "[vdso]";

// The kernel's text and each module's. Empty if the kernel hides its addresses from this user.
std::vector<perfdata::MappingToWrite> kernel_mappings();

// This process's vDSO, which is that of every process of its word size.
Bytes own_vdso();

}  // namespace bt::record
