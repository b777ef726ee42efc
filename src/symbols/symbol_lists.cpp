#include "symbols/symbol_lists.h"

#include <algorithm>

#include "base/text.h"

namespace bt::symbols {
namespace {

constexpr u64 kPageSize = 4096;

bool is_code_or_data(std::string_view type) {
  return type.size() == 1 && std::string_view("TtWwDdBb").find(type[0]) != std::string_view::npos;
}

}  // namespace

Kallsyms::Kallsyms(std::string text) : text_(std::move(text)) {
  std::string_view current_module;
  std::vector<Symbol>* symbols = nullptr;
  for (std::string_view rest = text_; !rest.empty();) {
    std::string_view line = take_saved_line(rest);
    const u64 address = parse_unsigned(take_word(line), 16).value_or(0);
    const std::string_view type = take_word(line);
    const std::string_view name = take_word(line);
    const std::string_view module = take_word(line);
    if (address == 0 || !is_code_or_data(type) || name.empty() || name[0] == '$') continue;
    if (!symbols || module != current_module) symbols = &modules_[current_module = module];
    symbols->push_back({name, address});
  }
}

u64 Kallsyms::address_of(std::string_view name) const {
  const auto kernel = modules_.find("");
  if (kernel == modules_.end()) return 0;
  const auto found = std::ranges::find(kernel->second, name, &Symbol::name);
  return found == kernel->second.end() ? 0 : found->start;
}

void Kallsyms::add_symbols(std::string_view module, u64 shift, SymbolTable& table) const {
  const auto found = modules_.find(module);
  if (found == modules_.end()) return;
  std::vector<Symbol> symbols = found->second;
  if (!std::ranges::is_sorted(symbols, {}, &Symbol::start))
    std::ranges::stable_sort(symbols, {}, &Symbol::start);
  // The list has no sizes: each symbol runs to the next, so the last name of an address wins.
  for (size_t i = 0; i < symbols.size(); ++i) {
    Symbol& symbol = symbols[i];
    const bool last = i + 1 == symbols.size();
    symbol.end =
        last ? (symbol.start + 2 * kPageSize - 1) & ~(kPageSize - 1) : symbols[i + 1].start;
    if (symbol.start < symbol.end)
      table.add({symbol.name, symbol.start + shift, symbol.end + shift});
  }
}

SymbolTable read_perf_map(std::string_view text) {
  SymbolTable table;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = take_saved_line(rest);
    const std::optional<u64> start = parse_unsigned(take_word(line), 16);
    const std::optional<u64> size = parse_unsigned(take_word(line), 16);
    if (start && size && !trim(line).empty()) table.add({trim(line), *start, *start + *size});
  }
  table.finish_latest_wins();
  return table;
}

}  // namespace bt::symbols
