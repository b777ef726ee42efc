#include "binary/symbols/dwarf/split_units.h"

#include <dwarf.h>

#include "base/error.h"
#include "base/text.h"

namespace bt::symbols::dwarf {
namespace {

// The row of a package's hash table that holds `id`, counted from 1; 0 if there is none.
u32 find_row(ByteReader table, u64 slots, u64 id) {
  const u64 mask = slots - 1;
  const u64 stride = (id >> 32 & mask) | 1;
  for (u64 tries = 0, slot = id & mask; tries < slots; ++tries, slot = (slot + stride) & mask) {
    const u32 row = table.seek(8 * slots + 4 * slot).read<u32>();
    if (row == 0 || table.seek(8 * slot).read<u64>() == id) return row;
  }
  return 0;
}

// Narrows a package's sections to one unit's parts.
std::optional<Sections> parts_of(Sections sections, ByteReader index, u64 id) {
  const bool is_dwarf_5 = ByteReader(index).read<u16>() == 5;
  const u64 columns = index.skip(4).read<u32>();
  const u64 rows = index.read<u32>();
  const u64 slots = index.read<u32>();
  const u64 row = find_row(index.slice(12 * slots), slots, id);
  if (row == 0) return std::nullopt;
  for (u64 column = 0; column < columns; ++column) {
    const auto cell = [&](u64 line) {
      return ByteReader(index).skip(4 * (line * columns + column)).read<u32>();
    };
    const u32 kind = cell(0);
    Bytes* section = kind == DW_SECT_INFO                     ? &sections.info
                     : kind == DW_SECT_ABBREV                 ? &sections.abbrev
                     : kind == DW_SECT_STR_OFFSETS            ? &sections.str_offsets
                     : kind == DW_SECT_RNGLISTS && is_dwarf_5 ? &sections.rnglists
                                                              : nullptr;
    if (section) *section = sections.at(*section, cell(row)).bytes(cell(rows + row));
  }
  return sections;
}

SplitUnit matching_unit(const Sections& sections, const Unit& skeleton) {
  SplitUnit split;
  split.list = std::make_unique<UnitList>(sections, nullptr, &skeleton);
  for (const Unit& unit : split.list->units())
    if (!unit.is_type_unit && unit.split_id == skeleton.split_id) split.unit = &unit;
  return split;
}

}  // namespace

std::string SplitUnits::role_of(const Unit& skeleton) {
  return fmt::format("{:016x}.dwo", skeleton.split_id);
}

std::unique_ptr<ElfFile> SplitUnits::open(const std::string& path, const std::string& role) const {
  if (!path.empty()) return ElfFile::open(path);
  return search_.open_packed ? search_.open_packed(role) : nullptr;
}

SplitUnit SplitUnits::find(const Unit& skeleton) const {
  const Package& package = package_.get([this] {
    std::vector<std::string> paths = search_.packages;
    paths.emplace(paths.begin());
    for (const std::string& path : paths) {
      std::unique_ptr<ElfFile> file = open(path, kPackageRole);
      if (!file || !file->has(".debug_cu_index")) continue;
      const Sections sections = Sections::of(*file, ".dwo");
      return Package{std::move(file), sections};
    }
    return Package();
  });
  if (package.file) {
    const ByteReader index(package.file->contents(".debug_cu_index"), package.file->swapped());
    if (const auto parts = parts_of(package.sections, index, skeleton.split_id))
      return matching_unit(*parts, skeleton);
  }

  const Die root(skeleton.root());
  const std::string_view name = root.text(Attribute::kDwoName);
  const std::string recorded = SourceFile{root.text(Attribute::kCompDir), "", name}.path();
  std::vector<std::string> paths = {"", search_.root + recorded, recorded};
  for (const std::string& directory : search_.directories)
    for (const std::string_view tail : {name, base_name(name)})
      paths.push_back(fmt::format("{}/{}", directory, tail));
  for (const std::string& path : paths) {
    std::unique_ptr<ElfFile> file = open(path, role_of(skeleton));
    if (!file) continue;
    SplitUnit split = matching_unit(Sections::of(*file, ".dwo"), skeleton);
    split.file = std::move(file);
    if (split.unit) return split;
  }
  return {};
}

}  // namespace bt::symbols::dwarf
