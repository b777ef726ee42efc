#pragma once

#include "binary/symbols/dwarf/unit.h"

namespace bt::symbols::dwarf {

// A function of the source. Its facts are spread over the entries of its code, its abstract
// instance and its declaration.
struct Function {
  std::string_view name;  // without scope or parameters
  std::string_view linkage_name;
  DieRef declaration;  // the last of those entries, and the function's identity
  DieRef placed;       // the one that says where it is defined
  u32 first_line = 0;
  u32 first_column = 0;
  bool may_be_inlined = false;  // it has an abstract instance
  bool used_by_cxx = false;
  bool is_external = false;

  static Function of(const Die& entry);

  // What the linker knows it by.
  std::string_view symbol() const { return linkage_name.empty() ? name : linkage_name; }
  // The file of its first line; null if unknown.
  const SourceFile* file() const;
};

// False in units without types (gcc -g1, clang -gline-tables-only), which hold bare names.
bool describes_scopes(const Function& function);

// The name that its symbol would demangle to, even if it has no linkage name. Compilers give none
// to local functions, to lambdas, or to templates over those.
std::string qualified_name(const Function& function);

}  // namespace bt::symbols::dwarf
