#pragma once

#include <optional>

#include "base/byte_reader.h"

// The records of a jitdump, as in the kernel's tools/perf/Documentation/jitdump-specification.txt.
// The readers throw Error where the file is cut short.
namespace bt::symbols::jit {

struct Header {
  u16 machine = 0;
  u32 padding = 0;
  bool has_monotonic_times = true;

  // A reader in the file's byte order. Nothing if it is no jitdump.
  static std::optional<ByteReader> open(Bytes file);
  // Leaves `in` at the first record.
  static Header read(ByteReader& in);
};

struct Record {
  enum Type : u32 { kLoad, kMove, kLines, kClose, kUnwinding };

  u32 type = 0;
  u64 time = 0;
  ByteReader body;

  static Record read(ByteReader& in);
};

struct Load {
  u64 address = 0;
  u64 index = 0;
  std::string_view name;
  Bytes code;

  static Load read(ByteReader body);
};

// The .eh_frame of the next function to be loaded.
Bytes read_unwinding(ByteReader body);

}  // namespace bt::symbols::jit
