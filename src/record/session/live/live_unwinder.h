#pragma once

#include "record/session/output/mapped_files.h"
#include "record/session/target/live_tasks.h"
#include "replay/unwind/stack_walk.h"

namespace bt::record {

// Unwinds the stacks of running processes, by their binaries alone: it looks for no debug files.
class LiveUnwinder {
 public:
  // With its markers, a chain must fit a record.
  static constexpr size_t kMostFrames = 3000;

  explicit LiveUnwinder(const MappedFiles& files) : files_(files) {}

  // Appends the user's part of a call chain, in the form of unwind::has_unwound_chains().
  void append_chain(const perfdata::Sample& sample, LiveProcess& process, std::vector<u64>& chain,
                    size_t most_frames = kMostFrames);

 private:
  class ProcessCode;

  LiveBinary* binary_of(MappedSource& source, i32 pid);
  std::shared_ptr<LiveBinary> open(const perfdata::MappingToWrite& mapping, i32 pid);

  const MappedFiles& files_;
  // By path, build id and inode.
  std::map<std::tuple<std::string, std::string, u64>, std::shared_ptr<LiveBinary>> binaries_;
  size_t binaries_after_pruning_ = 0;
  std::vector<unwind::UnwoundFrame> frames_;
};

}  // namespace bt::record
