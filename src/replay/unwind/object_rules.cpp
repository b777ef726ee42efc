#include "replay/unwind/object_rules.h"

#include <elf.h>

#include "binary/symbols/object.h"

namespace bt::unwind {
namespace {

// The dynamic loader's entry code has no rules, and calls all constructors within this distance.
constexpr u64 kEntryCodeSize = 96;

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

bool is_signal_return(u16 machine, Bytes code) {
  using namespace std::string_view_literals;
  const std::string_view start = as_text(code);
  if (machine == EM_AARCH64) return start.starts_with("\x68\x11\x80\xd2\x01\x00\x00\xd4"sv);
  return machine == EM_X86_64 && (start.starts_with("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv) ||
                                  start.starts_with("\xb8\x0f\0\0\0\x0f\x05"sv));
}

ObjectRules::ObjectRules(const symbols::Object& object) {
  if (!object.can_place_addresses()) return;
  const symbols::ObjectFiles& files = object.files();
  if (files.binary) {
    tables_.emplace_back(*files.binary, ".eh_frame");
    binary_ = files.binary;
    entry_point_ = files.binary->entry_point();
  }
  for (const auto& file : files.owned)
    if (file->has(".debug_frame")) tables_.emplace_back(*file, ".debug_frame");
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

bool ObjectRules::is_entry_code(u64 address) const {
  return entry_point_ != 0 && address - entry_point_ < kEntryCodeSize;
}

}  // namespace bt::unwind
