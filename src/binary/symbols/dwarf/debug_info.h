#pragma once

#include <atomic>

#include "binary/symbols/dwarf/function.h"
#include "binary/symbols/dwarf/function_index.h"
#include "binary/symbols/dwarf/split_units.h"

// DWARF is read here and not through libdw, because looking up addresses is most of a report's
// time, and libdw can neither share a file among threads nor read .dwp packages.
//
// Only what was hit is read. Opening a file lists its units, and the addresses of each. The first
// look-up in a unit reads its line table, and indexes its functions while stepping over its types;
// only if that misses is every entry visited. A function's tree of inlined calls is read when the
// function is first hit, and a name is put together from its scopes when it is asked for
// (qualified_name.cpp).
//
// Each such step is a Lazy: it is done once, by the first thread that needs it, and never changes
// after. All bytes come through ByteReader, and nesting is bounded, so damage costs the lines of
// one unit or function, and is noted for `doctor`. The tests hold every address of their programs
// against llvm-symbolizer.
namespace bt::symbols::dwarf {

struct SourceFrame {
  Function function;  // without a name where the code has lines but no entry
  const SourceFile* file = nullptr;
  u32 line = 0;  // 0 if unknown
  u32 column = 0;
  u32 discriminator = 0;
  bool inlined = false;
  DieRef entry;  // of this copy of the function

  // How far the line is below the function's first; nothing if it is outside the function's text.
  std::optional<u32> line_offset() const;
};

class DebugInfo {
 public:
  // `supplement` is the file that dwz shares among several, or null. Throws Error.
  DebugInfo(const ElfFile& file, const ElfFile* supplement, SplitSearch split_search);

  // The inline chain at an address, innermost first: each outer frame stands at its call of the
  // one before. Empty if the address is not described.
  void frames_at(u64 address, std::vector<SourceFrame>& frames) const;

  const UnitList& units() const { return units_; }
  // The unit that holds the entries of units()[index]: itself, or its split unit.
  const Unit& entries_of(size_t index) const;

  // The .dwp and .dwo files that were read so far, with their roles in an archive.
  std::vector<std::pair<std::string, const ElfFile*>> split_files() const;

  // What was wrong in the parts that were read so far; empty if nothing.
  std::string damage() const;
  bool missed_split_units() const { return missed_split_units_; }

 private:
  struct UnitState {
    Lazy<SplitUnit> split;
    Lazy<FunctionIndex> quick;
    Lazy<FunctionIndex> thorough;
  };

  void note_damage(const std::exception& error) const;
  void read_frames(size_t index, u64 address, std::vector<SourceFrame>& frames) const;

  std::optional<UnitList> supplement_;
  UnitList units_;
  SplitUnits split_units_;
  std::unique_ptr<UnitState[]> states_;
  RangeMap by_address_;  // counts units from the end, so that the first of several wins
  mutable std::mutex damage_mutex_;
  mutable std::string damage_;
  mutable std::atomic<bool> missed_split_units_ = false;
};

}  // namespace bt::symbols::dwarf
