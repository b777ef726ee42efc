#include "binary/symbols/symbol_table.h"

#include <algorithm>
#include <tuple>

#include "binary/symbols/demangle.h"

namespace bt::symbols {
namespace {

// Fewer leading underscores are better, then a longer name.
auto name_rank(const Symbol& symbol) {
  const std::string name = demangle(symbol.name);
  return std::pair(-static_cast<i64>(name.find_first_not_of('_')), name.size());
}

// Most aliases are the variants of a C++ constructor or destructor, which demangle alike.
bool differ_in_variant_only(std::string_view a, std::string_view b) {
  const size_t at = std::ranges::mismatch(a, b).in1 - a.begin();
  if (a.size() != b.size() || at == a.size()) return a.size() == b.size();
  const auto is_variant = [at](std::string_view name) {
    return name[at] >= '0' && name[at] <= '5';
  };
  return at > 2 && (a[at - 1] == 'C' || a[at - 1] == 'D') && is_variant(a) && is_variant(b) &&
         a.substr(at + 1) == b.substr(at + 1);
}

bool is_better_name(const Symbol& a, const Symbol& b) {
  const auto rank = [](const Symbol& s) { return std::tuple(s.sized, s.typed, s.binding); };
  if (rank(a) != rank(b)) return rank(a) > rank(b);
  return !differ_in_variant_only(a.name, b.name) && name_rank(a) > name_rank(b);
}

}  // namespace

void SymbolTable::finish() {
  if (!std::ranges::is_sorted(symbols_, {}, &Symbol::start))
    std::ranges::stable_sort(symbols_, {}, &Symbol::start);
  size_t kept = 0;
  u64 covered_until = 0;
  for (const Symbol& symbol : symbols_) {
    Symbol* previous = kept ? &symbols_[kept - 1] : nullptr;
    if (previous && previous->start == symbol.start) {
      if (is_better_name(symbol, *previous)) *previous = symbol;
    } else if (symbol.sized || symbol.start >= covered_until) {  // not a label inside a function
      if (previous && !previous->sized) previous->end = std::min(previous->end, symbol.start);
      symbols_[kept++] = symbol;
    }
    if (symbol.sized) covered_until = std::max(covered_until, symbol.end);
  }
  symbols_.resize(kept);
  finish_latest_wins();
}

void SymbolTable::finish_latest_wins() {
  std::vector<RangeMap::Range> ranges;
  ranges.reserve(symbols_.size());
  for (const Symbol& symbol : symbols_)
    ranges.push_back({symbol.start, symbol.end, static_cast<u32>(ranges.size())});
  index_ = RangeMap(std::move(ranges));
}

RangeMap SymbolTable::index_by_first() const {
  std::vector<RangeMap::Range> ranges;
  u32 from_end = symbols_.size();
  ranges.reserve(from_end);
  for (const Symbol& symbol : symbols_) ranges.push_back({symbol.start, symbol.end, --from_end});
  return RangeMap(std::move(ranges));
}

const Symbol* SymbolTable::find(u64 address) const {
  const u32 index = index_.find(address);
  return index == RangeMap::kNone ? nullptr : &symbols_[index];
}

}  // namespace bt::symbols
