#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "profile/collect/collect.h"
#include "replay/stream/recording.h"

namespace bt::profile {

// Makes one profile, as yet without names, of the samples of one recording or many. Code is the
// same in two of them if its build id and offset are. It closes each recording that brought no new
// binary, so memory follows what is distinct in them and not their number.
class Merger {
 public:
  Merger(size_t recordings, Needs needs, Diagnostics& diagnostics);
  ~Merger();

  void add(std::shared_ptr<const stream::Recording> recording, Samples samples);
  Profile finish();

 private:
  class Sums;
  std::unique_ptr<Sums> sums_;
};

// One object for each build, whichever recordings mapped it, and under whichever path.
class ObjectPool {
 public:
  struct Member {
    const symbols::Object* object = nullptr;
    const stream::Recording* owner = nullptr;
    // An offset less this is the same in every recording. Each boot moves the kernel.
    u64 base = 0;
    int quality = -1;
  };

  static u64 base_of(const symbols::Object& object);

  // The number of the object's build. Of its objects the pool keeps the one with the best names.
  u32 add(const symbols::Object& object, const stream::Recording& owner);
  const std::vector<Member>& members() const { return members_; }

 private:
  absl::flat_hash_map<std::string, u32> numbers_;
  std::vector<Member> members_;
};

}  // namespace bt::profile
