#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/types.h"

// The header block of a tar member, in GNU's form.
namespace bt::archive::tar {

inline constexpr size_t kBlockSize = 512;
inline constexpr size_t kNameSize = 100;
using Block = std::array<u8, kBlockSize>;

enum class Type : char {
  kFile = '0',
  kLink = '1',
  kLongName = 'L',  // its content is the name of the next member
};

struct Header {
  std::string name;
  Type type = Type::kFile;
  u64 size = 0;
  std::string link;
  i64 modified = 0;

  // Nothing if the checksum is wrong.
  static std::optional<Header> parse(const Block& block);
  // Cuts the names to kNameSize.
  Block block() const;
};

bool has_magic(Bytes block);
inline u64 padded(u64 size) { return (size + kBlockSize - 1) / kBlockSize * kBlockSize; }

}  // namespace bt::archive::tar
