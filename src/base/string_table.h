#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <string>

#include "base/types.h"

namespace bt {

// Numbers texts in the order of their first use.
class StringTable {
 public:
  u32 operator()(std::string_view text) {
    const auto found = numbers_.find(text);
    if (found != numbers_.end()) return found->second;
    return numbers_.emplace(texts_.emplace_back(text), numbers_.size()).first->second;
  }
  const std::deque<std::string>& texts() const { return texts_; }

 private:
  std::deque<std::string> texts_;
  absl::flat_hash_map<std::string_view, u32> numbers_;
};

}  // namespace bt
