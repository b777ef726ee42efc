#include "binary/symbols/dwarf/debug_info.h"

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"

namespace bt::symbols::dwarf {

using enum Attribute;

std::optional<u32> SourceFrame::line_offset() const {
  if (!file || function.first_line == 0 || line < function.first_line) return std::nullopt;
  const SourceFile* own = function.file();
  if (own != file && (!own || base_name(own->name) != base_name(file->name) ||
                      normal_path(own->path()) != normal_path(file->path())))
    return std::nullopt;
  return line - function.first_line;
}

DebugInfo::DebugInfo(const ElfFile& file, const ElfFile* supplement, SplitSearch split_search)
    : units_(Sections::of(file),
             supplement ? &supplement_.emplace(Sections::of(*supplement)) : nullptr),
      split_units_(std::move(split_search)),
      states_(std::make_unique<UnitState[]>(units_.units().size())) {
  const Sections& sections = units_.sections();
  const size_t most_ranges =
      sections.info.size() + sections.ranges.size() + sections.rnglists.size();
  std::vector<RangeMap::Range> ranges;
  u32 from_end = units_.units().size();
  for (const Unit& unit : units_.units()) {
    --from_end;
    const auto add = [&](u64 start, u64 end) {
      if (start >= sections.lowest_code_address) ranges.push_back({start, end, from_end});
    };
    try {
      const Die root(unit.root());
      root.for_each_range(add);
      // DWARF 2 has no way to say that a unit's code is in several pieces.
      if (root.has_code() || unit.encoding.version > 2) continue;
      std::optional<u64> start;
      unit.lines().for_each_row([&](const LineRow& row) {
        if (!start) start = row.address;
        if (row.ends_sequence) add(*std::exchange(start, std::nullopt), row.address);
      });
    } catch (const Error& error) {
      note_damage(error);
    }
    if (ranges.size() > most_ranges) fail("units have more ranges than the file can hold");
  }
  by_address_ = RangeMap(std::move(ranges));
}

void DebugInfo::note_damage(const std::exception& error) const {
  const std::scoped_lock lock(damage_mutex_);
  if (damage_.empty() || error.what() < damage_)
    damage_ = error.what();  // whichever thread is first
}

std::string DebugInfo::damage() const {
  const std::scoped_lock lock(damage_mutex_);
  return damage_;
}

const Unit& DebugInfo::entries_of(size_t index) const {
  const Unit& unit = units_.units()[index];
  if (unit.split_id == 0) return unit;
  const SplitUnit& split = states_[index].split.get([&] { return split_units_.find(unit); });
  if (!split.unit) missed_split_units_ = true;
  return split.unit ? *split.unit : unit;
}

std::vector<std::pair<std::string, const ElfFile*>> DebugInfo::split_files() const {
  std::vector<std::pair<std::string, const ElfFile*>> files;
  if (split_units_.package()) files.emplace_back(SplitUnits::kPackageRole, split_units_.package());
  for (size_t index = 0; index < units_.units().size(); ++index)
    if (const SplitUnit* split = states_[index].split.if_made(); split && split->file)
      files.emplace_back(SplitUnits::role_of(units_.units()[index]), split->file.get());
  return files;
}

void DebugInfo::frames_at(u64 address, std::vector<SourceFrame>& frames) const {
  frames.clear();
  const u32 from_end = by_address_.find(address);
  if (from_end == RangeMap::kNone) return;
  const size_t index = units_.units().size() - 1 - from_end;
  try {
    read_frames(index, address, frames);
  } catch (const Error& error) {
    note_damage(error);
    frames.clear();  // half a chain would name the wrong outer function
  }
}

void DebugInfo::read_frames(size_t index, u64 address, std::vector<SourceFrame>& frames) const {
  const Unit& unit = entries_of(index);
  const LineTable& lines = unit.lines();
  SourceFrame frame;
  if (const std::optional<LineRow> row = lines.row_at(address)) {
    frame.file = lines.file(row->file);
    frame.line = frame.file ? row->line : 0;
    frame.column = row->column;
    frame.discriminator = row->discriminator;
  }

  const auto search = [&](const Lazy<FunctionIndex>& lazy, FunctionIndex::Depth depth) {
    return lazy.get([&] { return FunctionIndex(unit, depth); }).find(address);
  };
  const FunctionBody* body = search(states_[index].quick, FunctionIndex::Depth::kQuick);
  if (!body) body = search(states_[index].thorough, FunctionIndex::Depth::kThorough);
  if (!body) {
    if (frame.file) frames.push_back(frame);
    return;
  }

  for (u32 scope = body->scope_at(address); scope != RangeMap::kNone;) {
    const Die entry({&unit, body->scope(scope).entry_offset});
    scope = body->scope(scope).parent;
    frame.function = Function::of(entry);
    frame.entry = entry.ref();
    frame.inlined = scope != RangeMap::kNone;
    frames.push_back(frame);
    frame.file = entry.has(kCallFile) ? lines.file(entry.number(kCallFile)) : nullptr;
    frame.line = frame.file ? entry.number(kCallLine) : 0;
    frame.column = entry.number(kCallColumn);
    frame.discriminator = entry.number(kCallDiscriminator);
  }
}

}  // namespace bt::symbols::dwarf
