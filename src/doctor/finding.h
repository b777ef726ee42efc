#pragma once

#include <string>
#include <vector>

#include "base/types.h"

namespace bt::doctor {

// One thing that is wrong with a recording. Its texts are raw: pass them through printable().
struct Finding {
  enum class Kind : u8 {
    kDamaged,
    kLost,
    kNoSamples,
    kKernelTime,
    kThrottled,
    kMissing,     // no file of the object was found
    kOtherBuild,  // one was, but not the one that ran
    kStripped,
    kUnmapped,
    kUncovered,  // the object has symbols, but none there
    kReusedAddresses,
    kBadDebugInfo,
    kNoLines,
    kCutByCopy,
    kCutByDepth,
    kNoUnwindRule,
    kNoFramePointers,
    kSkippedCallers,
    kHybrid,
  };

  Kind kind = Kind::kDamaged;
  u64 samples = 0;  // that it affects
  double percent = 0;
  std::string object;   // the recorded path; empty if it is about no one object
  std::string problem;  // completes "12% of the samples ..."
  std::string cure;
  std::vector<std::string> searched;  // where its files were looked for
  // It hides detail, but moves no cost. Only doctor itself mentions it.
  bool is_minor = false;

  // It counts samples that are not in the profile.
  bool is_loss() const { return kind <= Kind::kThrottled; }
  // A stable word for programs, such as "other-build".
  std::string_view kind_name() const;
  // "12.0% of the samples ...".
  std::string sentence() const;
};

}  // namespace bt::doctor
