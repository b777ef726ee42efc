#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <functional>

#include "profile/profile.h"

namespace bt::profile {

// What was found out about addresses of one binary, with inlined frames and lines, in a form that
// can be stored. Its TextIds are its own.
class ResolvedPlaces {
 public:
  using Translate = std::function<TextId(const std::string& text)>;

  ResolvedPlaces() = default;
  // Throws Error unless serialize() could have made the bytes.
  explicit ResolvedPlaces(Bytes stored);
  std::string serialize() const;

  // `address` is the one that was looked up. Appends the frames, with texts as `translate` numbers
  // them, and returns the symbol and its offset. The texts that it is given stay where they are.
  std::optional<Place> find(u64 address, const Translate& translate,
                            std::vector<Frame>& frames) const;
  // `texts` are those that the place and the frames refer to.
  void add(u64 address, const Place& place, std::span<const Frame> frames,
           std::span<const std::string> texts);
  size_t size() const { return places_.size(); }

 private:
  TextId own_id(const std::string& text);

  absl::flat_hash_map<u64, Place> places_;
  std::vector<Frame> frames_;
  std::deque<std::string> texts_;
  absl::flat_hash_map<std::string_view, TextId> ids_;  // filled only once add() needs it
};

}  // namespace bt::profile
