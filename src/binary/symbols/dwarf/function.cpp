#include "binary/symbols/dwarf/function.h"

#include "base/error.h"

namespace bt::symbols::dwarf {

using enum Attribute;

namespace {

constexpr int kMaxLinks = 16;

DieRef link_of(const Die& die) {
  return die.reference(die.has(kAbstractOrigin) ? kAbstractOrigin : kSpecification);
}

}  // namespace

Function Function::of(const Die& entry) {
  Function function;
  function.may_be_inlined = entry.has(kAbstractOrigin);
  function.used_by_cxx = entry.unit().is_cxx();
  DieRef at = entry.ref();
  for (int links = 0; at && links < kMaxLinks; ++links) {
    const Die die(at);
    if (function.name.empty()) function.name = die.text(kName);
    if (function.linkage_name.empty()) function.linkage_name = die.text(kLinkageName);
    if (function.first_line == 0) function.first_line = die.number(kDeclLine);
    if (function.first_column == 0) function.first_column = die.number(kDeclColumn);
    function.is_external |= die.has(kExternal);
    if (!function.placed && die.has(kDeclFile)) function.placed = at;
    function.declaration = at;
    at = link_of(die);
  }
  // GCC says where a lambda is only on its class.
  if (function.first_line == 0 && function.name.starts_with("operator()")) {
    const std::vector<DieRef> scopes =
        function.declaration.unit->ancestors(function.declaration.offset);
    if (!scopes.empty() && Die(scopes.back()).has(kDeclFile)) {
      function.placed = scopes.back();
      function.first_line = Die(scopes.back()).number(kDeclLine);
      function.first_column = Die(scopes.back()).number(kDeclColumn);
    }
  }
  return function;
}

const SourceFile* Function::file() const {
  try {
    return placed ? placed.unit->lines().file(Die(placed).number(kDeclFile)) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace bt::symbols::dwarf
