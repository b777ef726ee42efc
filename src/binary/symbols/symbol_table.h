#pragma once

#include <deque>
#include <string>
#include <vector>

#include "base/range_map.h"

namespace bt::symbols {

struct Symbol {
  enum class Binding : u8 { kWeak, kLocal, kGlobal };  // from worst to best name

  std::string_view name;  // as the linker saw it
  u64 start = 0;
  // For a symbol without a size, the furthest that it can reach.
  u64 end = 0;
  Binding binding = Binding::kLocal;
  bool sized = true;
  bool typed = true;
};

// Finds the symbol that covers an address. Of several names for one address it keeps the one
// that perf shows.
class SymbolTable {
 public:
  void add(const Symbol& symbol) { symbols_.push_back(symbol); }
  void reserve(size_t total) { symbols_.reserve(total); }
  // Keeps a name that lives nowhere else.
  std::string_view keep(std::string text) { return texts_.emplace_back(std::move(text)); }
  // Call one of these once, after the last add().
  void finish();
  // For generated code, where a later symbol replaces those that it overlaps.
  void finish_latest_wins();

  const Symbol* find(u64 address) const;
  // Each address by the first symbol that covered it, counted from the end of all().
  RangeMap index_by_first() const;
  std::span<const Symbol> all() const { return symbols_; }

 private:
  std::vector<Symbol> symbols_;
  std::deque<std::string> texts_;
  RangeMap index_;
};

}  // namespace bt::symbols
