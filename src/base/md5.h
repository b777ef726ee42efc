#pragma once

#include <md5.h>

#include <array>

#include "base/byte_reader.h"

namespace bt {

inline std::array<u8, MD5_DIGEST_LENGTH> md5_of(std::string_view text) {
  MD5_CTX context;
  MD5Init(&context);
  MD5Update(&context, as_bytes(text).data(), text.size());
  std::array<u8, MD5_DIGEST_LENGTH> sum{};
  MD5Final(sum.data(), &context);
  return sum;
}

}  // namespace bt
