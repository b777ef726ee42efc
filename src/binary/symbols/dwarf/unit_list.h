#pragma once

#include <deque>

#include "binary/symbols/dwarf/unit.h"

namespace bt::symbols::dwarf {

// The units of one .debug_info section. Damaged ones are left out.
class UnitList {
 public:
  // `supplement` holds what dwz moved out of the file. `skeleton` is given for split units.
  explicit UnitList(const Sections& sections, const UnitList* supplement = nullptr,
                    const Unit* skeleton = nullptr);
  UnitList(const UnitList&) = delete;

  const Sections& sections() const { return sections_; }
  const UnitList* supplement() const { return supplement_; }
  const std::deque<Unit>& units() const { return units_; }
  // Nothing if no unit holds the offset.
  DieRef entry_at(u64 offset) const;

 private:
  void read_unit_header(ByteReader& in);
  void read_abbreviations();

  Sections sections_;
  const UnitList* supplement_;
  std::deque<Unit> units_;
  std::vector<Abbreviations> abbreviations_;
};

}  // namespace bt::symbols::dwarf
