#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "base/types.h"

namespace bt::stream {
class Recording;
}

namespace bt::profile {

// One thing that is wrong with a recording. Its texts are raw: pass them through printable().
struct Finding {
  enum class Kind : u8 {
    kDamaged,
    kLost,
    kNoSamples,
    kKernelTime,
    kLeftOut,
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
    kUntouchedStack,
    kSignalStack,
    kSwitchedStack,
    kNoRegister,
    kUnseenWaits,
    kNoDeferredFrames,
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

  std::string input;  // its name, if there are several and it is about one

  // Commands other than `doctor` warn of a share above this.
  static constexpr double kNotablePercent = 1;

  // It counts samples that are not in the profile.
  bool is_loss() const { return kind <= Kind::kThrottled; }
  // A stable word for programs, such as "other-build".
  std::string_view kind_name() const;
  // "12.0% of the samples ...".
  std::string sentence() const;
};

// Damage, lost samples, throttling and unsampled time, once the recording is read. Their shares
// count the samples that are not there.
std::vector<Finding> check_losses(const stream::Recording& recording);
// The notable ones, and gaps in its trace. Throws Error instead if damage left no sample to show.
void warn_of_losses(const stream::Recording& recording, Diagnostics& diagnostics);

}  // namespace bt::profile
