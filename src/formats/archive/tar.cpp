#include "formats/archive/tar.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"

namespace bt::archive::tar {
namespace {

struct Field {
  size_t offset;
  size_t size;
};
constexpr Field kName{0, kNameSize}, kMode{100, 8}, kOwner{108, 8}, kGroup{116, 8}, kSize{124, 12},
    kModified{136, 12}, kChecksum{148, 8}, kType{156, 1}, kLink{157, kNameSize}, kMagic{257, 8};
constexpr u8 kIsBinary = 0x80;  // for a number that octal digits cannot hold

std::string_view text_of(const Block& block, Field field) {
  const std::string_view text = as_text(block).substr(field.offset, field.size);
  return text.substr(0, text.find('\0'));
}

std::optional<u64> number_of(const Block& block, Field field) {
  if (block[field.offset] != kIsBinary) return parse_unsigned(trim(text_of(block, field)), 8);
  u64 value = 0;
  for (size_t i = 1; i < field.size; ++i) value = value << 8 | block[field.offset + i];
  return value;
}

void put(Block& block, Field field, std::string_view text) {
  std::ranges::copy(text.substr(0, field.size), block.begin() + field.offset);
}

void put(Block& block, Field field, u64 value) {
  const std::string digits = fmt::format("{:0{}o}", value, field.size - 1);
  if (digits.size() < field.size) return put(block, field, digits);
  block[field.offset] = kIsBinary;
  for (size_t i = field.size - 1; i > 0; --i, value >>= 8) block[field.offset + i] = value;
}

u64 checksum_of(Block block) {
  std::fill_n(block.begin() + kChecksum.offset, kChecksum.size, ' ');
  return std::accumulate(block.begin(), block.end(), u64{0});
}

}  // namespace

bool has_magic(Bytes block) {
  return block.size() >= kBlockSize && as_text(block).substr(kMagic.offset).starts_with("ustar");
}

std::optional<Header> Header::parse(const Block& block) {
  const std::optional<u64> size = number_of(block, kSize);
  if (!size || number_of(block, kChecksum) != checksum_of(block)) return std::nullopt;
  return Header{std::string(text_of(block, kName)), static_cast<Type>(block[kType.offset]), *size,
                std::string(text_of(block, kLink))};
}

Block Header::block() const {
  Block block{};
  put(block, kName, name);
  put(block, kMode, 0600);
  put(block, kOwner, u64{0});
  put(block, kGroup, u64{0});
  put(block, kSize, size);
  put(block, kModified, std::max<i64>(modified, 0));
  block[kType.offset] = static_cast<u8>(type);
  put(block, kLink, link);
  put(block, kMagic, "ustar  ");
  put(block, kChecksum, checksum_of(block));
  return block;
}

}  // namespace bt::archive::tar
