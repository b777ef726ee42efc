// A position counts as often as its busiest instruction, and a function weighs its executed bytes.
// LLVM's thresholds are tuned to that, so these are llvm-profgen's figures to the digit.
#include <absl/container/flat_hash_set.h>

#include "analysis/pgo/producer.h"
#include "analysis/pgo/pseudo_probes.h"
#include "analysis/pgo/source_counts.h"
#include "base/error.h"
#include "base/text.h"

namespace bt::analysis::pgo {
namespace {

// LLVM packs three numbers into a discriminator: the block, the iterations that one execution of
// unrolled or vectorized code stands for, and the copy. A number is a lone 1 bit if it is zero,
// else 7 or 14 bits that start with a 0.
u32 take_packed_number(u32& bits) {
  const u32 packed = bits;
  const bool is_long = packed & 0x40;
  bits >>= packed & 1 ? 1 : is_long ? 14 : 7;
  if (packed & 1) return 0;
  return (packed >> 1 & 0x1f) | (is_long ? packed >> 2 & 0xfe0 : 0);
}

// Passes that come after the profile is read add these to a name.
std::string_view without_late_suffixes(std::string_view symbol) {
  for (const std::string_view suffix : {".llvm", ".part"})
    if (const size_t dot = symbol.rfind('.');
        dot != symbol.npos && symbol.substr(0, dot).ends_with(suffix))
      symbol = symbol.substr(0, dot - suffix.size());
  return symbol;
}

// Every file has its own functions of these names.
bool is_initializer(std::string_view symbol) {
  return symbol.starts_with("__cxx_global_var_init") || symbol.starts_with("__tls_init");
}

class LlvmCounter {
 public:
  LlvmCounter(const BinaryCounts& counts, Diagnostics& diagnostics)
      : counts_(counts), diagnostics_(diagnostics) {
    if (const symbols::ElfFile* file = counts.object->files().symbols)
      for (const symbols::ElfSymbol& symbol : file->symbols(*file->section(".symtab")))
        is_flow_sensitive_ |= symbol.name == "__llvm_fs_discriminator__";
  }

  SourceCounts count(std::span<const CountedFunction> functions) {
    for (const CountedFunction& function : functions) add_body(function);
    for (const auto& [jump, tally] : counts_.jumps)
      if (tally.taken && jump.to != kOutside) add_call(jump, tally.taken);
    std::erase_if(result_, [](const auto& it) { return is_initializer(it.first.symbol); });
    return std::move(result_);
  }

 private:
  struct Spot {
    Instance::Line* line = nullptr;
    u32 iterations = 1;
  };

  static FunctionName name_of(const symbols::dwarf::SourceFrame& frame) {
    return {without_late_suffixes(frame.function.symbol())};
  }

  // Adds `weight` to each instance on the way there.
  Spot spot_of(u64 address, u64 weight) {
    counts_.object->frames_at(address, frames_);
    Instance* instance = nullptr;
    Position position;
    Spot spot;
    for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) {
      const FunctionName name = name_of(*frame);
      if (name.symbol.empty()) break;
      if (instance && is_initializer(name.symbol)) return {};
      instance = instance ? &instance->inlined[{position, name}] : &result_[name];
      instance->weight += weight;
      u32 bits = foreign_units_.contains(frames_.back().entry.unit) ? 0 : frame->discriminator;
      position = Position::of(*frame, is_flow_sensitive_ ? bits & 0xff : take_packed_number(bits));
      spot.iterations = is_flow_sensitive_ ? 1 : std::max(take_packed_number(bits), 1U);
    }
    if (instance) spot.line = &instance->lines[position];
    return spot;
  }

  void add_body(const CountedFunction& function) {
    if (Producer::of(function).kind == Producer::Kind::kLlvm)
      warn_of_namesake(symbols::dwarf::Function::of(symbols::dwarf::Die(function.entry)));
    else
      foreign_units_.insert(function.entry.unit);
    for (const CountedInstruction& instruction : function.code) {
      const auto [line, iterations] =
          spot_of(instruction.address, instruction.count * instruction.length);
      if (line) line->count = std::max(line->count, instruction.count * iterations);
    }
  }

  void add_call(const BinaryCounts::Jump& jump, u64 count) {
    counts_.object->frames_at(jump.to, frames_);
    if (frames_.empty() || !frames_.back().entry || entry_address(frames_.back().entry) != jump.to)
      return;
    const FunctionName callee = name_of(frames_.back());
    if (callee.symbol.empty()) return;
    result_[callee].entries += count;
    if (Instance::Line* line = spot_of(jump.from, 0).line) line->targets[callee] += count;
  }

  void warn_of_namesake(const symbols::dwarf::Function& function) {
    const std::string_view symbol = function.symbol();
    const std::pair place(function.file() ? base_name(function.file()->name) : "",
                          function.first_line);
    if (places_.try_emplace(symbol, place).first->second != place && !is_initializer(symbol) &&
        !std::exchange(has_namesakes_, true))
      diagnostics_.warn(
          "in {}, functions of one name, such as `{}`, share a profile; build with "
          "-funique-internal-linkage-names",
          counts_.name, symbol);
  }

  const BinaryCounts& counts_;
  Diagnostics& diagnostics_;
  bool is_flow_sensitive_ = false;  // later passes put their own numbers above the block's
  absl::flat_hash_set<const symbols::dwarf::Unit*> foreign_units_;
  absl::flat_hash_map<std::string_view, std::pair<std::string_view, u32>> places_;
  bool has_namesakes_ = false;
  std::vector<symbols::dwarf::SourceFrame> frames_;
  SourceCounts result_;
};

// A call that was copied ran more often than its busiest copy.
void raise_to_calls(Instance& instance) {
  for (auto& [position, line] : instance.lines) {
    u64 calls = 0;
    for (const auto& [target, count] : line.targets) calls += count;
    line.count = std::max(line.count, calls);
  }
  for (auto& [call, inlined] : instance.inlined) raise_to_calls(inlined);
}

}  // namespace

SourceCounts count_for_llvm(const BinaryCounts& counts, Diagnostics& diagnostics) {
  SourceCounts result;
  if (has_probes(counts)) {
    result = count_by_probes(counts, diagnostics);
  } else {
    const std::vector<CountedFunction> functions = ExecutedCode(counts).functions();
    if (Producer::of_most(functions).kind != Producer::Kind::kLlvm)
      diagnostics.warn("{} was not built by clang or rustc, so its profile fits them only roughly",
                       counts.name);
    result = LlvmCounter(counts, diagnostics).count(functions);
  }
  for (auto& [name, instance] : result) raise_to_calls(instance);
  return result;
}

SourceCounts count_for_go(const BinaryCounts& counts, Diagnostics& diagnostics) {
  const std::vector<CountedFunction> functions = ExecutedCode(counts).functions();
  if (std::ranges::count(functions, Producer{Producer::Kind::kGo}, Producer::of) == 0)
    fail("no Go code ran in {}", counts.name);
  return LlvmCounter(counts, diagnostics).count(functions);
}

}  // namespace bt::analysis::pgo
