#pragma once

#include <memory>

#include "symbols/jit_dump.h"
#include "symbols/search.h"

namespace bt::symbols {

// What a JIT compiler wrote about its code: a perf-PID.map or a jitdump.
struct GeneratedCode {
  std::optional<MappedMemory> map;
  std::unique_ptr<JitDump> dump;
  std::vector<std::string> tried;
};

GeneratedCode find_generated_code(const ObjectIdentity& identity, const Search& search);

}  // namespace bt::symbols
