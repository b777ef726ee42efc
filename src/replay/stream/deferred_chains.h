#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>

#include "replay/stream/recording.h"

namespace bt::stream {

// With --call-graph fp,defer a sample's chain ends in a cookie. The user frames come in a record of
// their own once the thread leaves the kernel, which may be long after. Samples wait here for it.
class DeferredChains {
 public:
  // Takes the batch's items from `first` on, all of one sample, out of it if they have to wait.
  void hold(Batch& batch, size_t first);
  // Appends the samples that have waited for this record.
  void complete(const perfdata::Record& record, process::Machine& machine, Batch& batch);
  // Appends all that still wait, as they are. False if none does.
  bool give_up(Batch& batch);

 private:
  struct Waiting {
    Item item;
    std::shared_ptr<const perfdata::Chunk> copy;  // of its record
  };
  struct Frames final : perfdata::Chunk {
    u64 cookie = 0;
    std::vector<u64> addresses;
  };

  std::map<u64, std::vector<Waiting>> waiting_;  // by cookie
  size_t waiting_bytes_ = 0;
  // By thread. It can be sampled again between writing its frames and leaving the kernel.
  absl::flat_hash_map<i32, std::shared_ptr<const Frames>> latest_;
};

}  // namespace bt::stream
