#include "views/tui/route.h"

#include "analysis/branches/instructions.h"

namespace bt::tui {
namespace {

// The kernel rewrites its own code, so its file does not show what ran.
std::string_view kind_at(const profile::Profile& profile, u32 location) {
  using enum isa::Transfer;
  const symbols::Object* object = profile.locations[location].object;
  if (!analysis::can_decode(object) || object->identity().in_kernel()) return "";
  const auto instruction = analysis::instruction_at(*object, profile.places[location].address);
  constexpr std::pair<isa::Transfer, std::string_view> kNames[] = {
      {kConditional, "conditional"},    {kJump, "jump"},
      {kIndirectJump, "indirect jump"}, {kCall, "call"},
      {kIndirectCall, "indirect call"}, {kReturn, "return"}};
  for (const auto& [transfer, name] : kNames)
    if (instruction && instruction->transfer == transfer) return name;
  return "";
}

}  // namespace

Hop branch_between(const profile::Profile& profile, Spot from, Spot to, const std::string& notes) {
  const std::string kind(kind_at(profile, profile.frames[from.frame].location));
  return {from, to, kind + (kind.empty() || notes.empty() ? "" : ", ") + notes};
}

size_t Route::find(std::string_view text, size_t from) const {
  while (from < size() && step(from).text.text().find(text) == std::string::npos) ++from;
  return from;
}

}  // namespace bt::tui
