#include "binary/symbols/jit_records.h"

#include <algorithm>

namespace bt::symbols::jit {
namespace {

constexpr u32 kMagic = 0x4a695444;
constexpr size_t kHeaderSize = 40;
constexpr u64 kRecordHeaderSize = 16;
constexpr u64 kCounterTimes = 1;

}  // namespace

std::optional<ByteReader> Header::open(Bytes file) {
  for (const bool swapped : {false, true})
    if (file.size() >= kHeaderSize && load<u32>(file.data(), swapped) == kMagic)
      return ByteReader(file, swapped);
  return std::nullopt;
}

Header Header::read(ByteReader& in) {
  const u32 size = in.skip(8).read<u32>();
  const Header header{static_cast<u16>(in.read<u32>()), in.read<u32>(),
                      !(in.skip(12).read<u64>() & kCounterTimes)};
  in.seek(std::max<u64>(size, kHeaderSize));
  return header;
}

Record Record::read(ByteReader& in) {
  const u32 type = in.read<u32>();
  const u32 size = in.read<u32>();
  return {type, in.read<u64>(), in.slice(size - kRecordHeaderSize)};
}

Load Load::read(ByteReader body) {
  const u64 address = body.skip(16).read<u64>();
  const u64 size = body.read<u64>();
  return {address, body.read<u64>(), body.c_string(), body.bytes(size)};
}

// An .eh_frame_hdr follows it, which a table of one function can do without.
Bytes read_unwinding(ByteReader body) {
  const u64 size = body.read<u64>();
  const u64 index_size = body.read<u64>();
  body.skip(8);
  return index_size <= size && size <= body.remaining() ? body.bytes(size - index_size) : Bytes();
}

}  // namespace bt::symbols::jit
