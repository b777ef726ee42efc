#include "profile/finding.h"

#include <fmt/format.h>

namespace bt::profile {

std::string_view Finding::kind_name() const {
  static constexpr std::string_view kNames[] = {"damaged",
                                                "lost",
                                                "no-samples",
                                                "kernel-time",
                                                "throttled",
                                                "missing",
                                                "other-build",
                                                "stripped",
                                                "unmapped",
                                                "uncovered",
                                                "reused-addresses",
                                                "bad-debug-info",
                                                "no-lines",
                                                "cut-by-copy",
                                                "cut-by-depth",
                                                "no-unwind-rule",
                                                "no-frame-pointers",
                                                "skipped-callers",
                                                "hybrid"};
  static_assert(std::size(kNames) == static_cast<size_t>(Kind::kHybrid) + 1);
  return kNames[static_cast<size_t>(kind)];
}

std::string Finding::sentence() const {
  if (samples == 0) return problem;
  if (percent < 0.05) return "under 0.1% of the samples " + problem;
  return fmt::format("{:.1f}% of the samples {}", percent, problem);
}

}  // namespace bt::profile
