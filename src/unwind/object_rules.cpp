#include "unwind/object_rules.h"

#include "symbols/object.h"

namespace bt::unwind {
namespace {

// The dynamic loader's entry code has no rules, and calls all constructors within this distance.
constexpr u64 kEntryCodeSize = 96;

}  // namespace

ObjectRules::ObjectRules(const symbols::Object& object) {
  if (!object.can_place_addresses()) return;
  const symbols::ObjectFiles& files = object.files();
  if (files.binary) {
    tables_.emplace_back(*files.binary, ".eh_frame");
    entry_point_ = files.binary->entry_point();
  }
  for (const auto& file : files.owned)
    if (file->has(".debug_frame")) tables_.emplace_back(*file, ".debug_frame");
}

std::optional<FrameRule> ObjectRules::rule_at(u64 address) const {
  for (const FrameTable& table : tables_)
    if (std::optional<FrameRule> rule = table.rule_at(address)) return rule;
  return std::nullopt;
}

bool ObjectRules::is_entry_code(u64 address) const {
  return entry_point_ != 0 && address - entry_point_ < kEntryCodeSize;
}

}  // namespace bt::unwind
