#pragma once

#include "profile/collect/collect.h"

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

}  // namespace bt::profile
