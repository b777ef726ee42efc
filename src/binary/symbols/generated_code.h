#pragma once

#include <memory>

#include "binary/symbols/jit_dump.h"
#include "binary/symbols/search.h"

namespace bt::symbols {

// What a JIT compiler wrote about its code: a perf-PID.map or a jitdump.
struct GeneratedCode {
  std::optional<MappedMemory> map;
  std::unique_ptr<JitDump> dump;
  std::vector<std::string> tried;
};

GeneratedCode find_generated_code(const ObjectIdentity& identity, const Search& search);

}  // namespace bt::symbols
