#pragma once

#include <map>

#include "binary/symbols/symbol_table.h"

// Symbols from text files. Lines that make no sense are skipped.
namespace bt::symbols {

// /proc/kallsyms, or a copy.
class Kallsyms {
 public:
  explicit Kallsyms(std::string text);
  Kallsyms(const Kallsyms&) = delete;

  // True when the kernel hid its addresses, and wrote zeros.
  bool is_zeroed() const { return modules_.empty(); }
  std::string_view text() const { return text_; }
  // 0 if the kernel proper has no such symbol.
  u64 address_of(std::string_view name) const;
  // `module` is "[name]", or empty for the kernel proper. `shift` is added to the addresses.
  void add_symbols(std::string_view module, u64 shift, SymbolTable& table) const;

 private:
  struct Line {
    std::string_view name;
    u64 address;
  };

  std::string text_;
  std::map<std::string_view, std::deque<Line>> modules_;
};

// /tmp/perf-PID.map: "START SIZE NAME" on each line. The names point into `text`.
SymbolTable read_perf_map(std::string_view text);

}  // namespace bt::symbols
