#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/types.h"

namespace bt {

// The identity of one build of a binary. Empty when unknown.
class BuildId {
 public:
  // Recordings have room for this much; longer ids are stored cut.
  static constexpr size_t kRecordedSize = 20;

  BuildId() = default;
  explicit BuildId(Bytes bytes) {
    if (std::ranges::any_of(bytes, [](u8 byte) { return byte != 0; })) bytes_ = as_text(bytes);
  }

  bool empty() const { return bytes_.empty(); }
  Bytes bytes() const { return as_bytes(bytes_); }
  std::string hex() const { return to_hex(bytes()); }

  // Old recordings pad short ids with zeros and store no length.
  bool matches(const BuildId& other) const { return as_recorded() == other.as_recorded(); }
  // Itself, and the shorter ids that such padding may hide.
  std::vector<BuildId> spellings() const {
    std::vector<BuildId> ids = {*this};
    for (const size_t size : {16, 8})
      if (size < bytes_.size() && bytes_.find_first_not_of('\0', size) == std::string::npos)
        ids.emplace_back(bytes().first(size));
    return ids;
  }

 private:
  std::string as_recorded() const {
    std::string padded = bytes_;
    padded.resize(kRecordedSize, '\0');
    return padded;
  }

  std::string bytes_;
};

}  // namespace bt
