#include "binary/symbols/dwarf/abbreviations.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace bt::symbols::dwarf {
namespace {

using enum Attribute;

constexpr u16 kMaxAttributes = 256;
constexpr u16 kGnuDiscriminator = 0x2136;  // elfutils has no name for it

constexpr std::pair<u16, Attribute> kAttributes[] = {
    {DW_AT_name, kName},
    {DW_AT_linkage_name, kLinkageName},
    {DW_AT_MIPS_linkage_name, kLinkageName},
    {DW_AT_low_pc, kLowPc},
    {DW_AT_high_pc, kHighPc},
    {DW_AT_entry_pc, kEntryPc},
    {DW_AT_ranges, kRanges},
    {DW_AT_sibling, kSibling},
    {DW_AT_abstract_origin, kAbstractOrigin},
    {DW_AT_specification, kSpecification},
    {DW_AT_call_file, kCallFile},
    {DW_AT_call_line, kCallLine},
    {DW_AT_call_column, kCallColumn},
    {kGnuDiscriminator, kCallDiscriminator},
    {DW_AT_decl_file, kDeclFile},
    {DW_AT_decl_line, kDeclLine},
    {DW_AT_decl_column, kDeclColumn},
    {DW_AT_type, kType},
    {DW_AT_artificial, kArtificial},
    {DW_AT_external, kExternal},
    {DW_AT_containing_type, kContainingType},
    {DW_AT_upper_bound, kUpperBound},
    {DW_AT_const_value, kConstValue},
    {DW_AT_stmt_list, kStmtList},
    {DW_AT_comp_dir, kCompDir},
    {DW_AT_language, kLanguage},
    {DW_AT_producer, kProducer},
    {DW_AT_addr_base, kAddrBase},
    {DW_AT_GNU_addr_base, kAddrBase},
    {DW_AT_str_offsets_base, kStrOffsetsBase},
    {DW_AT_rnglists_base, kRangesBase},
    {DW_AT_GNU_ranges_base, kRangesBase},
    {DW_AT_dwo_name, kDwoName},
    {DW_AT_GNU_dwo_name, kDwoName},
    {DW_AT_GNU_dwo_id, kDwoId},
};

constexpr auto kAttributeByName = [] {
  std::array<Attribute, kGnuDiscriminator + 1> table{};
  table.fill(kOther);
  for (const auto& [name, attribute] : kAttributes) table[name] = attribute;
  return table;
}();

}  // namespace

Abbreviations::Abbreviations(ByteReader in) {
  try {
    while (const u64 code = in.uleb()) read_one(code, in);
  } catch (const Error&) {
    specs_.shrink_to_fit();  // an entry that needs the rest fails when it is read
  }
  if (!std::ranges::is_sorted(table_, {}, &Abbreviation::code))
    std::ranges::sort(table_, {}, &Abbreviation::code);
}

void Abbreviations::read_one(u64 code, ByteReader& in) {
  Abbreviation abbreviation{code, static_cast<u32>(specs_.size())};
  abbreviation.tag = in.uleb();
  abbreviation.has_children = in.read<u8>();
  while (true) {
    const u64 name = in.uleb();
    const u16 form = in.uleb();
    if (name == 0 && form == 0) break;
    if (++abbreviation.spec_count > kMaxAttributes)
      fail("an entry has over {} attributes", kMaxAttributes);
    const Attribute attribute = name < kAttributeByName.size() ? kAttributeByName[name] : kOther;
    specs_.push_back(
        {attribute, form, form == DW_FORM_implicit_const ? static_cast<i32>(in.sleb()) : 0});
    abbreviation.present |= 1U << static_cast<int>(attribute);
  }
  table_.push_back(abbreviation);
}

const Abbreviation& Abbreviations::search(u64 code) const {
  const auto found = std::ranges::lower_bound(table_, code, {}, &Abbreviation::code);
  if (found == table_.end() || found->code != code) fail("an entry has the unknown shape {}", code);
  return *found;
}

}  // namespace bt::symbols::dwarf
