#pragma once

#include <functional>

#include "binary/source/definition.h"

// Searches through all of an object's DWARF, on all threads. Damaged units are passed over.
namespace bt::symbols::dwarf {
class DebugInfo;
}

namespace bt::source {

// The functions with code that `wanted` accepts, by file and line. The instances of a template
// are one. `wanted` is called on several threads.
std::vector<Definition> find_definitions(
    const symbols::dwarf::DebugInfo& info,
    const std::function<bool(const symbols::dwarf::Function&)>& wanted);

// Of all functions with code, without their scopes.
std::set<std::string_view> function_names(const symbols::dwarf::DebugInfo& info);

struct FileLines {
  const symbols::dwarf::SourceFile* file = nullptr;
  std::map<u32, u64> addresses;  // of some code, for each line that has any
};

// The files with code whose path ends in `tail`, by their normal paths.
std::map<std::string, FileLines> find_files(const symbols::dwarf::DebugInfo& info,
                                            std::string_view tail);

}  // namespace bt::source
