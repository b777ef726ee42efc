#pragma once

#include "binary/symbols/elf_file.h"

namespace bt::symbols {

// The address at which a byte of the file is loaded; the offset itself if it is not.
inline u64 address_of_offset(const ElfFile& file, u64 offset) {
  // Segments can share a page of the file, but a byte of code is in just one of them.
  for (const bool executable : {true, false})
    for (const ElfSegment& segment : file.segments())
      if (segment.executable == executable && offset - segment.offset < segment.file_size)
        return segment.address + (offset - segment.offset);
  return offset;
}

}  // namespace bt::symbols
