#pragma once

#include "base/byte_reader.h"

namespace bt::symbols {
class ElfFile;
}

namespace bt::symbols::dwarf {

// The debug sections of one file, decompressed.
struct Sections {
  Bytes info, abbrev, str, line_str, line, ranges, rnglists, addr, str_offsets;
  bool swapped = false;
  // What lies below it describes code that the linker dropped.
  u64 lowest_code_address = 0;

  // `suffix` is ".dwo" for the sections of split units.
  static Sections of(const ElfFile& file, std::string_view suffix = "");

  ByteReader at(Bytes section, u64 offset) const {
    return ByteReader(section, swapped).seek(offset);
  }
};

// The sizes that a unit or a line table is written with.
struct Encoding {
  u16 version = 0;
  u8 address_size = 0;
  u8 offset_size = 0;

  // Reads the length that starts a unit, which also tells the size of offsets.
  u64 read_length(ByteReader& in);
  // Reads one value. For strings and blocks stored in place, the value is their offset in `in`.
  u64 read_form(ByteReader& in, u16& form) const;
};

}  // namespace bt::symbols::dwarf
