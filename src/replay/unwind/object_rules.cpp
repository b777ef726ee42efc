#include "replay/unwind/object_rules.h"

#include <elf.h>

#include "binary/symbols/elf_symbols.h"
#include "binary/symbols/object.h"

namespace bt::unwind {
namespace {

// The dynamic loader's entry code has no rules, and calls all constructors within this distance.
constexpr u64 kEntryCodeSize = 96;
constexpr size_t kMostStepsInBinary = 1500;

// The kernel saves all registers on the stack: struct rt_sigframe, of its arch/*/kernel/signal.c.
FrameRule signal_frame_rule(u16 machine) {
  FrameRule rule{.is_signal_frame = true};
  const auto saved = [&](u8 number, i64 offset) {
    rule.registers.push_back({RegisterRule::Kind::kSavedAtOffset, number, offset});
  };
  if (machine == EM_X86_64) {
    rule.base_register = 7;
    rule.return_register = 16;
    for (i64 offset = 40;
         const u8 number : {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16})
      saved(number, std::exchange(offset, offset + 8));
  } else {
    constexpr i64 kRegistersAt = 312;
    rule.base_register = 31;
    rule.return_register = 0;  // the pc has no number, and no rule needs x0
    saved(0, kRegistersAt + 8 * kRegisterCount);
    for (u8 number = 1; number < kRegisterCount; ++number) saved(number, kRegistersAt + 8 * number);
  }
  return rule;
}

}  // namespace

ObjectRules::ObjectRules(const symbols::Object& object) {
  if (!object.can_place_addresses()) return;
  const symbols::ObjectFiles& files = object.files();
  if (files.binary) add_binary(*files.binary);
  for (const auto& file : files.owned)
    if (file.get() != files.binary && file->has(".debug_frame"))
      tables_.emplace_back(*file, ".debug_frame");
}

ObjectRules::ObjectRules(const symbols::ElfFile& binary) { add_binary(binary); }

void ObjectRules::add_binary(const symbols::ElfFile& binary) {
  binary_ = &binary;
  go_code_ = symbols::find_go_code(binary);
  for (const std::string_view section : {".eh_frame", ".debug_frame"})
    if (binary.has(section)) tables_.emplace_back(binary, section);
}

CodeReader ObjectRules::code() const {
  return [this](u64 address) { return binary_ ? binary_->loaded_at(address) : Bytes(); };
}

std::optional<FrameRule> ObjectRules::rule_at(u64 address) const {
  // That code often has no rules, or wrong ones. As a return address it is looked up one byte
  // early.
  for (const u64 start : {address, address + 1})
    if (binary_ && is_signal_return(binary_->machine(), binary_->loaded_at(start)))
      return signal_frame_rule(binary_->machine());
  for (const FrameTable& table : tables_)
    if (std::optional<FrameRule> rule = table.rule_at(address)) return rule;
  return std::nullopt;
}

Site ObjectRules::site_at(u64 address, bool is_return_address, RulePool& pool) const {
  const SiteQuery query{binary_ ? binary_->machine() : u16{EM_NONE}, code(), address,
                        is_return_address, kMostStepsInBinary};
  if (query.machine == EM_X86_64 && go_code_.contains(address)) return go_site(query, pool);
  return make_site(query, rule_at(address - is_return_address), pool);
}

// Go's call frame information knows neither the frame pointer nor the runtime's moves between
// stacks, past which it leads to stale frames. The code itself tells both.
Site ObjectRules::go_site(const SiteQuery& query, RulePool& pool) const {
  std::string_view name = go_function_at(query.address - query.is_return_address);
  if (name.ends_with(".abi0")) name.remove_suffix(5);
  // These leave a goroutine for good, and it may be running elsewhere by now.
  const bool is_root = name == "runtime.mcall" || name == "runtime.morestack";
  std::optional<FrameRule> rule;
  if (is_signal_return(EM_X86_64, query.code(query.address))) rule = signal_frame_rule(EM_X86_64);
  if (is_root)
    rule = {.base_register = 7,
            .registers = {{RegisterRule::Kind::kUndefined, 16}},
            .return_register = 16};
  Site site = make_site(query, std::move(rule), pool);
  site.has_frame_pointer = !is_root;
  site.switches_stack = name == "runtime.systemstack" || name == "runtime.asmcgocall" ||
                        name == "runtime.nanotime1" || name == "time.now";
  if (site.switches_stack && query.is_return_address) site.rule = nullptr;
  return site;
}

std::string_view ObjectRules::go_function_at(u64 address) const {
  const symbols::SymbolTable& functions = go_symbols_.get([this] {
    symbols::SymbolTable table;
    if (binary_->has(".symtab") && binary_->has(".go.buildinfo"))
      symbols::add_elf_symbols(*binary_, table);
    else
      symbols::add_go_symbols(*binary_, table);
    table.finish();
    return table;
  });
  const symbols::Symbol* symbol = functions.find(address);
  return symbol ? symbol->name : "";
}

bool ObjectRules::is_outermost(u64 address) const {
  if (!binary_) return false;
  const u64 entry = binary_->entry_point();
  return (entry != 0 && address - entry < kEntryCodeSize) ||
         symbols::starts_go_thread(go_function_at(address));
}

std::optional<i64> ObjectRules::frame_size_at(u64 address, bool is_return_address) const {
  if (!binary_ || binary_->machine() != EM_X86_64) return std::nullopt;
  for (const FrameTable& table : tables_) {
    const auto function = table.function_at(address - is_return_address);
    if (!function) continue;
    // A cold part is entered with its function's frame already made.
    const std::optional<FrameRule> first = table.rule_at(function->first);
    if (!first || first->base_register != 7 || first->base_offset != 8) return std::nullopt;
    return fixed_frame_size(code(), function->first, function->second, address);
  }
  return std::nullopt;
}

// The format has the table follow the code, at a multiple of 8.
std::optional<FrameRule> generated_rule_at(Bytes eh_frame, u64 size, u64 distance) {
  constexpr u64 kStart = kPageSize;  // anywhere but 0, which marks an entry as unused
  if (eh_frame.empty()) return std::nullopt;
  return FrameTable(eh_frame, kStart + (size + 7) / 8 * 8).rule_at(kStart + distance);
}

}  // namespace bt::unwind
