#pragma once

#include <memory>

#include "binary/symbols/search.h"
#include "binary/symbols/symbol_lists.h"

namespace bt::symbols {

struct KernelSymbols {
  std::unique_ptr<Kallsyms> list;  // null if none belongs to the recorded kernel
  std::string absence;             // why
  // The recorded run-time address of a symbol, minus its address in the list. Not 0 when the list
  // comes from another boot of the same kernel.
  u64 slide = 0;
  std::string path;
};

KernelSymbols find_kernel_symbols(const ObjectIdentity& kernel, const BuildId& id,
                                  const Search& search);

// Empty if the system does not tell.
BuildId running_kernel_build_id();

}  // namespace bt::symbols
