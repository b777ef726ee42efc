#include "binary/source/definition.h"

#include <dwarf.h>

#include <algorithm>

#include "base/error.h"
#include "base/parallel.h"
#include "base/path.h"
#include "binary/source/definition.h"

namespace bt::source {
namespace {

using namespace symbols::dwarf;

// What one unit says of the lines of a function.
class UnitLines {
 public:
  // `copies` are in the order of their entries, so that one inside another comes later.
  UnitLines(std::span<const DieRef> copies, const std::string& path)
      : unit_(*copies[0].unit), path_(path) {
    for (const DieRef copy : copies) add_copy(Die(copy));
    const RangeMap scopes(std::move(ranges_));
    LineRow previous{.ends_sequence = true};
    unit_.lines().for_each_row([&](const LineRow& next) {
      const LineRow row = std::exchange(previous, next);
      const u32 scope = row.ends_sequence ? RangeMap::kNone : scopes.find(row.address);
      if (scope == RangeMap::kNone || row.line == 0 || !is_own_file(row.file)) return;
      if (scope % 2 == 0 && next.address > row.address)
        certain.insert(row.line);
      else if (row.is_statement)
        possible.insert(row.line);
    });
  }

  // Lines with an instruction or an inlined call of the function itself.
  std::set<u32> certain;
  // Statements that share their address with other code, which may be another function's.
  std::set<u32> possible;

 private:
  // Even scopes are the function's own code, odd ones what was inlined into it.
  void add_ranges(const Die& die) {
    die.for_each_range([this](u64 start, u64 end) {
      if (start >= unit_.skeleton->sections->lowest_code_address)
        ranges_.push_back({start, end, scope_});
    });
  }

  void add_copy(const Die& copy) {
    add_ranges(copy);
    ++scope_;
    add_calls(copy, 0);
    ++scope_;
  }

  void add_calls(const Die& scope, int depth) {
    if (depth > kMaxNesting) fail("entries nest deeper than {}", kMaxNesting);
    scope.for_each_child([&](const Die& child) {
      if (child.tag() == DW_TAG_lexical_block || child.tag() == DW_TAG_try_block ||
          child.tag() == DW_TAG_catch_block)
        add_calls(child, depth + 1);
      if (child.tag() != DW_TAG_inlined_subroutine || !child.has_code()) return;
      add_ranges(child);
      if (child.number(Attribute::kCallLine) && is_own_file(child.number(Attribute::kCallFile)))
        certain.insert(child.number(Attribute::kCallLine));
    });
  }

  bool is_own_file(u64 number) {
    const auto [entry, is_new] = own_files_.try_emplace(number);
    if (const SourceFile* file = is_new ? unit_.lines().file(number) : nullptr)
      entry->second = normal_path(file->path()) == path_;
    return entry->second;
  }

  const Unit& unit_;
  const std::string& path_;
  std::vector<RangeMap::Range> ranges_;
  u32 scope_ = 0;
  std::map<u64, bool> own_files_;
};

bool has_braces(const Unit& unit) {
  constexpr u16 kC17 = 0x2c;
  for (const u16 language :
       std::initializer_list<u16>{DW_LANG_C89, DW_LANG_C, DW_LANG_C99, DW_LANG_C11, kC17,
                                  DW_LANG_Rust, DW_LANG_Go, DW_LANG_D, DW_LANG_ObjC})
    if (unit.language == language) return true;
  return unit.is_cxx();
}

// Assemblers do not say where a function is defined.
void place_at_entry(Definition& definition) {
  const Die copy(definition.copies[0]);
  if (const std::optional<LineRow> row = copy.unit().lines().row_at(copy.low_pc())) {
    definition.file = copy.unit().lines().file(row->file);
    definition.first_line = row->line;
  }
}

Extent read_extent(const symbols::Object& object, Definition definition, Finder& finder) {
  if (definition.copies.empty()) return {};
  if (!definition.file || !definition.first_line) place_at_entry(definition);
  if (!definition.file || !definition.first_line) return {};

  std::map<const Unit*, std::vector<DieRef>> by_unit;
  for (const DieRef copy : definition.copies) by_unit[copy.unit].push_back(copy);
  std::vector<std::vector<DieRef>> groups;
  groups.reserve(by_unit.size());
  for (auto& [unit, copies] : by_unit) groups.push_back(std::move(copies));
  const std::string path = normal_path(definition.file->path());
  std::set<u32> certain;
  std::set<u32> possible;
  std::mutex mutex;
  parallel_for(groups.size(), [&](size_t i) {
    std::ranges::sort(groups[i], {}, &DieRef::offset);
    UnitLines lines(groups[i], path);
    const std::scoped_lock lock(mutex);
    certain.merge(lines.certain);
    possible.merge(lines.possible);
  });

  Extent extent{&finder.find(object, *definition.file), definition.first_line};
  const auto last_of = [&](const std::set<u32>& lines) {
    return std::max(extent.first_line, lines.empty() ? 0 : *lines.rbegin());
  };
  extent.last_line = last_of(certain);
  if (has_braces(*definition.copies[0].unit) && extent.file->state != File::State::kDifferent) {
    const u32 last_code =
        extent.last_line > extent.first_line ? extent.last_line : last_of(possible);
    extent.last_line =
        closing_line(extent.file->text, extent.first_line, last_code).value_or(extent.last_line);
  }
  certain.merge(possible);
  extent.with_code.insert(certain.lower_bound(extent.first_line),
                          certain.upper_bound(extent.last_line));
  return extent;
}

}  // namespace

Extent extent_of(const symbols::Object& object, const Definition& definition, Finder& finder) {
  try {
    return read_extent(object, definition, finder);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace bt::source
