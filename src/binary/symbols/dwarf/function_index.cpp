#include "binary/symbols/dwarf/function_index.h"

#include <dwarf.h>

#include "base/error.h"

namespace bt::symbols::dwarf {
namespace {

void add_ranges(const Die& die, u32 value, std::vector<RangeMap::Range>& ranges) {
  const Sections& sections = *die.unit().skeleton->sections;
  die.for_each_range([&](u64 start, u64 end) {
    if (start >= sections.lowest_code_address) ranges.push_back({start, end, value});
  });
  // Every range takes at least two bytes to write down, unless entries share one list.
  if (ranges.size() > die.unit().sections->info.size() + sections.ranges.size() +
                          die.unit().sections->rnglists.size())
    fail("entries have more ranges than the file can hold");
}

bool may_hold_inlined_calls(u16 tag) {
  return tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
         tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
}

}  // namespace

FunctionBody::FunctionBody(const Die& function) {
  scopes_.push_back({function.ref().offset, RangeMap::kNone});
  std::vector<RangeMap::Range> ranges;
  std::vector<u32> open;  // the scope of each level of entries
  if (function.has_children()) open.push_back(0);
  for (DieRef at = function.following(); !open.empty();) {
    const Die die(at);
    const bool descends = die.has_children() && may_hold_inlined_calls(die.tag());
    u32 scope = open.back();
    if (die.tag() == 0) open.pop_back();
    if (die.tag() == DW_TAG_inlined_subroutine) {
      scopes_.push_back({at.offset, scope});
      scope = scopes_.size() - 1;
      add_ranges(die, scope, ranges);  // inner scopes have higher numbers, so they win
    }
    if (descends) open.push_back(scope);
    if (open.size() > kMaxNesting) fail("entries nest deeper than {}", kMaxNesting);
    at = descends ? die.following() : die.next_sibling();
  }
  by_address_ = RangeMap(std::move(ranges));
}

FunctionIndex::FunctionIndex(const Unit& unit, Depth depth) : unit_(&unit) {
  std::vector<RangeMap::Range> ranges;
  try {
    for (DieRef at = Die(unit.root()).following(); at.offset < unit.end;) {
      const Die die(at);
      if (die.tag() == DW_TAG_subprogram && die.has_code()) {
        offsets_.push_back(at.offset);
        add_ranges(die, offsets_.size() - 1, ranges);
      }
      // Without a link to the sibling, stepping over children costs as much as reading them.
      const bool steps_over =
          depth == Depth::kQuick && die.has(Attribute::kSibling) && die.tag() != DW_TAG_namespace;
      at = steps_over ? die.next_sibling() : die.following();
    }
  } catch (const Error&) {
    offsets_.shrink_to_fit();  // the functions before the damage stay usable
  }
  bodies_ = std::make_unique<Lazy<FunctionBody>[]>(offsets_.size());
  by_address_ = RangeMap(std::move(ranges));
}

const FunctionBody* FunctionIndex::find(u64 address) const {
  const u32 index = by_address_.find(address);
  if (index == RangeMap::kNone) return nullptr;
  return &bodies_[index].get([&] { return FunctionBody(Die({unit_, offsets_[index]})); });
}

}  // namespace bt::symbols::dwarf
