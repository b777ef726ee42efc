#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "base/types.h"

namespace bt {

// Gives equal values one number, in the order of their first appearance.
template <class T>
class SerialNumbers {
 public:
  SerialNumbers() = default;
  // Goes on from values that have their numbers already.
  explicit SerialNumbers(std::vector<T> known) : values(std::move(known)) {
    for (u32 number = 0; number < values.size(); ++number) numbers_.emplace(values[number], number);
  }

  u32 operator()(const T& value) {
    const auto [entry, is_new] = numbers_.try_emplace(value, values.size());
    if (is_new) values.push_back(value);
    return entry->second;
  }

  std::vector<T> values;

 private:
  absl::flat_hash_map<T, u32> numbers_;
};

}  // namespace bt
