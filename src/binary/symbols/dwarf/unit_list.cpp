#include "binary/symbols/dwarf/unit_list.h"

#include <dwarf.h>

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"

namespace bt::symbols::dwarf {
namespace {

void read_root(Unit& unit) {
  using enum Attribute;
  const Die root(unit.root());
  // A split unit names no bases: its tables start right after their headers.
  const bool has_headers = unit.skeleton != &unit && unit.encoding.version >= 5;
  const u64 length_size = unit.encoding.offset_size == 4 ? 4 : 12;
  unit.addr_base = root.number(kAddrBase);
  unit.str_offsets_base = has_headers ? length_size + 4 : root.number(kStrOffsetsBase);
  unit.ranges_base = has_headers ? length_size + 8 : root.number(kRangesBase);
  unit.language = root.number(kLanguage);
  if (root.has(kDwoId)) unit.split_id = root.number(kDwoId);
  unit.base_address = root.low_pc();
}

}  // namespace

UnitList::UnitList(const Sections& sections, const UnitList* supplement, const Unit* skeleton)
    : sections_(sections), supplement_(supplement) {
  ByteReader in = sections_.at(sections_.info, 0);
  try {
    while (!in.done()) read_unit_header(in);
  } catch (const Error&) {
    if (units_.empty()) throw;
  }
  read_abbreviations();
  for (Unit& unit : units_) {
    if (skeleton) unit.skeleton = skeleton;
    try {
      read_root(unit);
    } catch (const Error&) {
      unit.root_offset = unit.end;  // reads as an empty unit
    }
  }
}

void UnitList::read_unit_header(ByteReader& in) {
  const u64 start = in.offset();
  Encoding encoding;
  ByteReader header = in.slice(encoding.read_length(in));
  if (header.done()) return;  // padding
  encoding.version = header.read<u16>();
  if (encoding.version < 2 || encoding.version > 5) fail("DWARF {} is not known", encoding.version);
  const u8 type = encoding.version >= 5 ? header.read<u8>() : u8{DW_UT_compile};
  if (encoding.version >= 5) encoding.address_size = header.read<u8>();
  const u64 abbreviations_offset = header.read_sized(encoding.offset_size);
  if (encoding.version < 5) encoding.address_size = header.read<u8>();
  if (encoding.address_size != 4 && encoding.address_size != 8)
    fail("addresses are {} bytes wide", encoding.address_size);
  const bool is_type_unit = type == DW_UT_type || type == DW_UT_split_type;
  const bool has_id = type == DW_UT_skeleton || type == DW_UT_split_compile;
  const u64 split_id = has_id ? header.read<u64>() : 0;
  if (is_type_unit) header.skip(8 + encoding.offset_size);

  Unit& unit = units_.emplace_back();
  unit.list = this;
  unit.sections = &sections_;
  unit.encoding = encoding;
  unit.offset = start;
  unit.end = in.offset();
  unit.root_offset = unit.end - header.remaining();
  unit.abbreviations_offset = std::min<u64>(abbreviations_offset, sections_.abbrev.size());
  unit.split_id = split_id;
  unit.is_type_unit = is_type_unit;
}

void UnitList::read_abbreviations() {
  std::vector<u64> starts = {sections_.abbrev.size()};
  for (const Unit& unit : units_) starts.push_back(unit.abbreviations_offset);
  std::ranges::sort(starts);
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
  abbreviations_.resize(starts.size());
  parallel_for(starts.size() - 1, [&](size_t i) {
    abbreviations_[i] =
        Abbreviations(sections_.at(sections_.abbrev.first(starts[i + 1]), starts[i]));
  });
  for (Unit& unit : units_)
    unit.abbreviations =
        &abbreviations_[std::ranges::lower_bound(starts, unit.abbreviations_offset) -
                        starts.begin()];
}

DieRef UnitList::entry_at(u64 offset) const {
  const auto unit = std::ranges::upper_bound(units_, offset, {}, &Unit::end);
  return unit != units_.end() && offset >= unit->root_offset ? DieRef{&*unit, offset} : DieRef();
}

}  // namespace bt::symbols::dwarf
