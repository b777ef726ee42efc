#include "binary/symbols/symbol_lists.h"

#include <algorithm>

#include "base/text.h"

namespace bt::symbols {
namespace {

bool is_code_or_data(std::string_view type) {
  return type.size() == 1 && std::string_view("TtWwDdBb").find(type[0]) != std::string_view::npos;
}

}  // namespace

Kallsyms::Kallsyms(std::string text) : text_(std::move(text)) {
  std::string_view current_module;
  std::deque<Line>* symbols = nullptr;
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
  for (auto& [module, lines] : modules_)
    if (!std::ranges::is_sorted(lines, {}, &Line::address))
      std::ranges::stable_sort(lines, {}, &Line::address);
}

u64 Kallsyms::address_of(std::string_view name) const {
  const auto kernel = modules_.find("");
  if (kernel == modules_.end()) return 0;
  const auto found = std::ranges::find(kernel->second, name, &Line::name);
  return found == kernel->second.end() ? 0 : found->address;
}

void Kallsyms::add_symbols(std::string_view module, u64 shift, SymbolTable& table) const {
  const auto found = modules_.find(module);
  if (found == modules_.end()) return;
  const std::deque<Line>& lines = found->second;
  table.reserve(lines.size());
  // The list has no sizes: each symbol runs to the next, so the last name of an address wins.
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    const u64 end = line + 1 == lines.end() ? (line->address + 2 * kPageSize - 1) & ~(kPageSize - 1)
                                            : line[1].address;
    if (line->address < end) table.add({line->name, line->address + shift, end + shift});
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
