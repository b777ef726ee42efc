#include "binary/symbols/dwarf/unit.h"

#include <dwarf.h>

#include <algorithm>

#include "base/error.h"
#include "binary/symbols/dwarf/unit_list.h"

namespace bt::symbols::dwarf {
namespace {

using enum Attribute;

bool is_address_index(u16 form) {
  return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
         (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

bool is_local_reference(u16 form) { return form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata; }

}  // namespace

Die::Die(DieRef where) : where_(where) {
  const Unit& owner = *where.unit;
  end_ = where.offset;
  if (where.offset == owner.end) return;  // some producers leave out the last terminators
  ByteReader in = owner.sections->at(owner.sections->info.first(owner.end), where.offset);
  if (const u64 code = in.uleb()) {
    const Abbreviation& shape = owner.abbreviations->find(code);
    tag_ = shape.tag;
    has_children_ = shape.has_children;
    present_ = shape.present;
    for (const AttributeSpec& spec : owner.abbreviations->specs(shape)) {
      const auto slot = static_cast<size_t>(spec.attribute);
      forms_[slot] = spec.form;
      values_[slot] = spec.form == DW_FORM_implicit_const
                          ? spec.implicit_value
                          : owner.encoding.read_form(in, forms_[slot]);
    }
  }
  end_ = in.offset();
}

u64 Die::stated_sibling() const {
  if (!has(kSibling) || !is_local_reference(form(kSibling))) return 0;
  const u64 sibling = unit().offset + value(kSibling);
  return sibling >= end_ && sibling <= unit().end ? sibling : 0;
}

DieRef Die::next_sibling() const {
  if (!has_children_) return following();
  if (const u64 sibling = stated_sibling()) return {where_.unit, sibling};
  DieRef at = following();
  for (u64 depth = 1; depth > 0 && at.offset < unit().end;) {
    const Die inner(at);
    const u64 sibling = inner.stated_sibling();
    if (inner.tag() == 0) --depth;
    if (inner.has_children() && !sibling) ++depth;
    at.offset = sibling ? sibling : inner.end_;
  }
  return at;
}

std::string_view Die::text(Attribute attribute) const {
  return has(attribute) ? unit().string(form(attribute), value(attribute)) : "";
}

DieRef Die::reference(Attribute attribute) const {
  if (!has(attribute)) return {};
  const u16 how = form(attribute);
  if (is_local_reference(how)) return {where_.unit, unit().offset + value(attribute)};
  if (how == DW_FORM_ref_addr) return unit().list->entry_at(value(attribute));
  const bool is_shared =
      how == DW_FORM_GNU_ref_alt || how == DW_FORM_ref_sup4 || how == DW_FORM_ref_sup8;
  const UnitList* shared = unit().list->supplement();
  return is_shared && shared ? shared->entry_at(value(attribute)) : DieRef();
}

u64 Die::low_pc() const {
  if (!has(kLowPc)) return 0;
  return is_address_index(form(kLowPc)) ? unit().indexed_address(value(kLowPc)) : value(kLowPc);
}

u64 Die::entry_pc() const {
  if (!has(kEntryPc)) return 0;
  if (is_address_index(form(kEntryPc))) return unit().indexed_address(value(kEntryPc));
  return form(kEntryPc) == DW_FORM_addr ? value(kEntryPc) : 0;
}

void Die::for_each_range(const VisitRange& visit) const {
  if (has(kRanges)) return unit().read_range_list(form(kRanges), value(kRanges), visit);
  if (!has(kLowPc) || !has(kHighPc)) return;
  const u64 start = low_pc();
  if (is_address_index(form(kHighPc))) return visit(start, unit().indexed_address(value(kHighPc)));
  visit(start, value(kHighPc) + (form(kHighPc) == DW_FORM_addr ? 0 : start));
}

bool Unit::is_cxx() const {
  return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
         language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

u64 Unit::indexed_address(u64 index) const {
  const Sections& holder = *skeleton->sections;
  return holder.at(holder.addr, skeleton->addr_base + index * encoding.address_size)
      .read_sized(encoding.address_size);
}

std::string_view Unit::string(u16 form, u64 value) const {
  const auto at = [this](Bytes section, u64 position) {
    return sections->at(section, position).c_string();
  };
  switch (form) {
    case DW_FORM_string:
      return at(sections->info, value);
    case DW_FORM_strp:
      return at(sections->str, value);
    case DW_FORM_line_strp:
      return at(sections->line_str, value);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
      return list->supplement() ? at(list->supplement()->sections().str, value) : "";
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index: {
      const u64 entry = str_offsets_base + value * encoding.offset_size;
      return at(sections->str,
                sections->at(sections->str_offsets, entry).read_sized(encoding.offset_size));
    }
    default:
      return "";
  }
}

void Unit::read_old_range_list(u64 list_offset, const VisitRange& visit) const {
  const Sections& holder = *skeleton->sections;
  ByteReader in =
      holder.at(holder.ranges, list_offset + (skeleton == this ? 0 : skeleton->ranges_base));
  const u64 new_base_marker = encoding.address_size == 4 ? UINT32_MAX : UINT64_MAX;
  for (u64 base = skeleton->base_address;;) {
    const u64 start = in.read_sized(encoding.address_size);
    const u64 stop = in.read_sized(encoding.address_size);
    if (start == 0 && stop == 0) return;
    if (start == new_base_marker)
      base = stop;
    else
      visit(base + start, base + stop);
  }
}

void Unit::read_range_list(u16 form, u64 value, const VisitRange& visit) const {
  if (encoding.version < 5) return read_old_range_list(value, visit);
  if (form == DW_FORM_rnglistx)
    value =
        ranges_base + sections->at(sections->rnglists, ranges_base + value * encoding.offset_size)
                          .read_sized(encoding.offset_size);
  ByteReader in = sections->at(sections->rnglists, value);
  const auto address = [&](bool indexed) {
    return indexed ? indexed_address(in.uleb()) : in.read_sized(encoding.address_size);
  };
  u64 base = skeleton->base_address;
  while (const u8 kind = in.read<u8>()) {
    if (kind > DW_RLE_start_length) fail("the range list entry {} is not known", kind);
    const bool indexed = kind <= DW_RLE_startx_length;
    if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address) {
      base = address(indexed);
    } else if (kind == DW_RLE_offset_pair) {
      const u64 start = base + in.uleb();
      const u64 stop = base + in.uleb();
      if (base != UINT64_MAX) visit(start, stop);  // all ones marks code that the linker dropped
    } else {
      const u64 start = address(indexed);
      const bool has_length = kind == DW_RLE_startx_length || kind == DW_RLE_start_length;
      visit(start, has_length ? start + in.uleb() : address(indexed));
    }
  }
}

const LineTable& Unit::lines() const {
  if (skeleton != this) return skeleton->lines();
  return lines_.get([this] {
    const Die top(root());
    return top.has(kStmtList) ? LineTable(*this, top.number(kStmtList), top.text(kCompDir))
                              : LineTable();
  });
}

std::vector<DieRef> Unit::ancestors(u64 target) const {
  const std::scoped_lock lock(children_mutex_);
  std::vector<DieRef> path;
  for (u64 scope = root_offset; path.size() < kMaxNesting;) {
    const auto [entry, is_new] = children_.try_emplace(scope);
    std::vector<u64>& children = entry->second;
    if (is_new)
      Die({this, scope}).for_each_child([&](const Die& child) {
        children.push_back(child.ref().offset);
      });
    const auto after = std::ranges::upper_bound(children, target);
    if (after == children.begin() || after[-1] == target) return path;
    scope = after[-1];
    path.push_back({this, scope});
  }
  fail("entries nest deeper than {}", kMaxNesting);
}

}  // namespace bt::symbols::dwarf
