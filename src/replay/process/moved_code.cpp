#include "replay/process/moved_code.h"

#include <elf.h>

#include "binary/symbols/object.h"

namespace bt::process {
namespace {

constexpr u64 kHugePage = u64{2} << 20;

bool may_be_copy(const Mapping& mapping) {
  using enum symbols::ObjectIdentity::Kind;
  const symbols::ObjectIdentity& identity = mapping.object->identity();
  if (identity.kind != kFile) return identity.kind == kGenerated || identity.kind == kMemory;
  return identity.path.ends_with(" (deleted)") && identity.path.find("huge") != std::string::npos;
}

bool is_code_of_file(const Mapping* mapping) {
  return mapping && mapping->executable &&
         mapping->object->identity().kind == symbols::ObjectIdentity::Kind::kFile &&
         !may_be_copy(*mapping);
}

// `copy` as a part of the file that `known` maps, if it lies where that file has code.
std::optional<Mapping> as_part_of(const Mapping& known, const Mapping& copy, bool is_loaded) {
  const symbols::ElfFile* binary = known.object->files().binary;
  if (!binary) return std::nullopt;
  is_loaded |= binary->type() == ET_EXEC || binary->has(".interp");  // a program is never unloaded
  const bool is_huge = (copy.start | copy.end) % kHugePage == 0;
  const u64 page = is_huge ? kHugePage : kPageSize;
  for (const symbols::ElfSegment& segment : binary->segments()) {
    if (!segment.executable || known.offset >= segment.offset + segment.file_size ||
        known.offset_of(known.end) <= segment.offset)
      continue;
    const u64 address = known.start - known.offset + segment.offset;
    const u64 start = address / page * page;
    const u64 end = (address + segment.file_size + page - 1) / page * page;
    const bool is_all = copy.start == start && copy.end == end;
    const bool is_inside = start <= copy.start && copy.end <= end;
    const bool is_within_code = address <= copy.start && copy.end <= address + segment.file_size;
    if (is_loaded ? is_inside : (is_huge && is_within_code) || (is_all && end - start > page))
      return Mapping{copy.start, copy.end, known.offset_of(copy.start), known.object, true};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Mapping> find_moved_code(const Mapping& added, const MappingMoment& moment) {
  if (!may_be_copy(added)) {
    const Mapping* before = moment.is_listed ? moment.space.find(added.start - 1) : nullptr;
    if (!before || !before->executable || !may_be_copy(*before) || !is_code_of_file(&added))
      return std::nullopt;
    return as_part_of(added, *before, true);
  }
  for (const u64 address : {added.start - moment.is_listed, added.start, added.end - 1}) {
    const Mapping* known = moment.space.find(address);
    if (!is_code_of_file(known) || known->serial <= moment.serial_at_exec) continue;
    if (const auto part = as_part_of(*known, added, moment.is_listed && address < added.start))
      return part;
  }
  return std::nullopt;
}

}  // namespace bt::process
