#pragma once

#include <map>
#include <memory>

#include "binary/symbols/search.h"
#include "binary/symbols/symbol_table.h"

namespace bt::symbols {

// Symbols from text files. Lines that make no sense are skipped.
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
