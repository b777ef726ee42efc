#pragma once

#include <memory>

#include "binary/symbols/dwarf/unit.h"

namespace bt::symbols::dwarf {

// A function's code and the calls that were inlined into it.
class FunctionBody {
 public:
  struct Scope {
    u64 entry_offset;
    u32 parent;  // RangeMap::kNone for the function itself
  };

  explicit FunctionBody(const Die& function);

  // The index of the innermost scope. The function's own is 0.
  u32 scope_at(u64 address) const {
    const u32 scope = by_address_.find(address);
    return scope == RangeMap::kNone ? 0 : scope;
  }
  const Scope& scope(u32 index) const { return scopes_[index]; }

 private:
  std::vector<Scope> scopes_;
  RangeMap by_address_;
};

// The functions of one unit, by address. A function's body is read when it is first hit.
class FunctionIndex {
 public:
  // Most of a C++ unit is types, which rarely hold code. A quick index steps over everything but
  // namespaces; a thorough one also finds the methods of local classes, such as lambdas.
  enum class Depth { kQuick, kThorough };

  FunctionIndex(const Unit& unit, Depth depth);

  // Null if no function covers the address.
  const FunctionBody* find(u64 address) const;

 private:
  const Unit* unit_;
  std::vector<u64> offsets_;
  std::unique_ptr<Lazy<FunctionBody>[]> bodies_;
  RangeMap by_address_;
};

}  // namespace bt::symbols::dwarf
