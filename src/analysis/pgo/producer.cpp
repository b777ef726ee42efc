#include "analysis/pgo/producer.h"

#include "base/text.h"

namespace bt::analysis::pgo {

// "GNU C17 12.2.0 -O2", "Debian clang version 19.1.7", "clang LLVM (rustc version 1.95.0)",
// "Go cmd/compile go1.26.3; regabi".
Producer Producer::of(const CountedFunction& function) {
  std::string_view text =
      symbols::dwarf::Die(function.entry.unit->root()).text(symbols::dwarf::Attribute::kProducer);
  if (text.find("clang") != text.npos) return {Kind::kLlvm};
  if (text.starts_with("Go cmd/compile")) return {Kind::kGo};
  if (take_word(text) != "GNU" || take_word(text) == "AS") return {};
  const std::string_view major = trim(text.substr(0, text.find('.')));
  return {Kind::kGcc, static_cast<u32>(parse_unsigned(major).value_or(0))};
}

Producer Producer::of_most(std::span<const CountedFunction> functions) {
  std::map<Producer, u64> executions;
  for (const CountedFunction& function : functions) {
    u64& sum = executions[of(function)];
    for (const CountedInstruction& instruction : function.code) sum += instruction.count;
  }
  return std::ranges::max_element(executions, {}, [](const auto& it) { return it.second; })->first;
}

}  // namespace bt::analysis::pgo
