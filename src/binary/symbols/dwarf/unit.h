#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/lazy.h"
#include "binary/symbols/dwarf/abbreviations.h"
#include "binary/symbols/dwarf/line_table.h"
#include "binary/symbols/dwarf/sections.h"

// Everything here reads outside bytes, and throws Error where they make no sense.
namespace bt::symbols::dwarf {

class Unit;
class UnitList;

// How deep entries may nest.
inline constexpr int kMaxNesting = 1024;

struct DieRef {
  const Unit* unit = nullptr;
  u64 offset = 0;  // in .debug_info

  explicit operator bool() const { return unit; }
  bool operator==(const DieRef&) const = default;
};

using VisitRange = std::function<void(u64 start, u64 end)>;

// One debugging information entry.
class Die {
 public:
  explicit Die(DieRef where);

  DieRef ref() const { return where_; }
  const Unit& unit() const { return *where_.unit; }
  // 0 for the entry that ends a list of children.
  u16 tag() const { return tag_; }
  bool has_children() const { return has_children_; }
  // Its first child, if it has children.
  DieRef following() const { return {where_.unit, end_}; }
  DieRef next_sibling() const;

  bool has(Attribute attribute) const { return present_ >> static_cast<int>(attribute) & 1; }
  // These give 0 or nothing for an attribute that is absent.
  u64 number(Attribute attribute) const { return has(attribute) ? value(attribute) : 0; }
  std::string_view text(Attribute attribute) const;
  DieRef reference(Attribute attribute) const;
  u64 low_pc() const;
  // 0 unless it is given as an address.
  u64 entry_pc() const;
  bool has_code() const { return has(Attribute::kHighPc) || has(Attribute::kRanges); }
  void for_each_range(const VisitRange& visit) const;

  template <class Visit>
  void for_each_child(const Visit& visit) const {
    if (!has_children_) return;
    for (Die child(following()); child.tag(); child = Die(child.next_sibling())) visit(child);
  }

 private:
  static constexpr size_t kSlots = static_cast<size_t>(Attribute::kOther) + 1;

  u64 value(Attribute attribute) const { return values_[static_cast<size_t>(attribute)]; }
  u16 form(Attribute attribute) const { return forms_[static_cast<size_t>(attribute)]; }
  u64 stated_sibling() const;

  DieRef where_;
  u64 end_ = 0;
  u32 present_ = 0;
  u16 tag_ = 0;
  bool has_children_ = false;
  u16 forms_[kSlots];  // set only where present
  u64 values_[kSlots];
};

// A compilation unit, or a part shared by several.
class Unit {
 public:
  const UnitList* list = nullptr;
  const Sections* sections = nullptr;
  const Abbreviations* abbreviations = nullptr;
  // A split unit leaves its addresses and lines with its skeleton. Any other is its own skeleton.
  const Unit* skeleton = this;
  Encoding encoding;
  u64 offset = 0;
  u64 root_offset = 0;
  u64 end = 0;
  u64 abbreviations_offset = 0;
  u64 split_id = 0;
  bool is_type_unit = false;
  u64 base_address = 0;
  u64 addr_base = 0;
  u64 str_offsets_base = 0;
  u64 ranges_base = 0;
  u16 language = 0;

  DieRef root() const { return {this, root_offset}; }
  bool is_cxx() const;

  u64 indexed_address(u64 index) const;
  std::string_view string(u16 form, u64 value) const;
  void read_range_list(u16 form, u64 value, const VisitRange& visit) const;
  const LineTable& lines() const;
  // The entries that contain the one at `target`, outermost first, without the root.
  std::vector<DieRef> ancestors(u64 target) const;

 private:
  void read_old_range_list(u64 list_offset, const VisitRange& visit) const;

  Lazy<LineTable> lines_;
  mutable std::mutex children_mutex_;
  mutable std::unordered_map<u64, std::vector<u64>> children_;
};

}  // namespace bt::symbols::dwarf
