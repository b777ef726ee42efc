#pragma once

#include "base/cache_folder.h"
#include "base/interner.h"
#include "profile/profile.h"

namespace bt::profile {

// A frame as the namer gives it, before its function is one of a profile's.
struct FoundFrame {
  Definition function;
  TextId path = 0;
  u32 line = 0;
  u32 line_in_function = 0;  // from 1; 0 if it is outside the function's text
};

// What was found out about addresses of one binary, in a form that can be stored. Its TextIds are
// its own.
class ResolvedPlaces {
 public:
  using Translate = std::function<TextId(std::string_view text)>;

  ResolvedPlaces() = default;
  // Throws Error unless serialize() could have made the bytes.
  explicit ResolvedPlaces(Bytes stored);
  std::string serialize() const;

  // `address` is the one that was looked up. Appends the frames, with texts as `translate` numbers
  // them, and returns the symbol and its offset. The texts that it is given stay where they are.
  std::optional<Place> find(u64 address, const Translate& translate,
                            std::vector<FoundFrame>& frames) const;
  // `texts` are those that the place and the frames refer to.
  void add(u64 address, const Place& place, std::span<const FoundFrame> frames,
           std::span<const std::string> texts);
  size_t size() const { return places_.size(); }

 private:
  absl::flat_hash_map<u64, Place> places_;
  std::vector<FoundFrame> frames_;
  StringTable texts_;
};

// One binary's file among those that keep resolved places from run to run. It goes by the build id,
// and is stale once Backtrail or any of the files that the names came from has changed.
class PlaceCache {
 public:
  // Nothing if the cache is off, or the object's places are cheap or cannot be told again.
  static std::optional<PlaceCache> of(const symbols::Object& object);

  bool exists() const { return folder_.has(name_, stamp_); }
  // Empty if the file is absent, stale or damaged.
  ResolvedPlaces load() const;
  void store(const ResolvedPlaces& places) const;

 private:
  PlaceCache(std::string name, std::string stamp);

  CacheFolder folder_;
  std::string name_;
  std::string stamp_;
};

}  // namespace bt::profile
