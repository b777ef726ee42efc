#pragma once

#include "base/cache_folder.h"
#include "profile/resolved_places.h"

namespace bt::profile {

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
