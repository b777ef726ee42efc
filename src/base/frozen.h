#pragma once

#include <memory>
#include <span>
#include <vector>

namespace bt {

// An array that nobody can change any more. Its copies share the items.
template <class T>
class Frozen : public std::span<const T> {
 public:
  Frozen() = default;
  Frozen(std::vector<T>&& items)
      : Frozen(std::make_shared<const std::vector<T>>(std::move(items))) {}

 private:
  explicit Frozen(std::shared_ptr<const std::vector<T>> items)
      : std::span<const T>(*items), owner_(std::move(items)) {}

  std::shared_ptr<const void> owner_;
};

}  // namespace bt
