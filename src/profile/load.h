#pragma once

#include "profile/collect/collect.h"
#include "profile/selection.h"

// How every command gets its profile.
namespace bt::profile {

using TraceView = stream::TraceChoice::View;

// What the user asked to have read.
struct Request {
  std::vector<std::string> paths;
  symbols::Search search;
  bool reads_trace = true;
  std::optional<trace::Itrace> itrace;
  stream::TimeView time_view = stream::TimeView::kAsRecorded;

  SampleFilter samples;
  std::string times;  // as --time takes them, which can depend on the recording
  // Views apply this themselves. Loading sees that they can, and warns if it matches nothing.
  names::CodeFilter code;

  Naming naming;  // the most that is allowed
  size_t most_frames = SIZE_MAX;
  bool stitches_call_stacks = false;
  u64 time_quantum = 1;  // in nanoseconds, for need::kTime

  // For the commands that stream one recording themselves. These throw Error.
  std::shared_ptr<stream::Recording> open(const std::string& path, TraceView view,
                                          Diagnostics& diagnostics) const;
  SampleFilter samples_of(const stream::Recording& recording) const;

  bool can_read_again() const;
};

// Sees each recording once it is open, and may refuse it with an Error.
using NeedsOf = std::function<Needs(const stream::Recording&)>;

Profile load(const Request& request, TraceView view, const NeedsOf& needs_of,
             Diagnostics& diagnostics, Progress& progress);
Profile load(const Request& request, Needs needs, Diagnostics& diagnostics, Progress& progress);
// Damage that leaves nothing is no error here, and nothing is warned of.
Profile load_for_diagnosis(const Request& request, Needs needs, Progress& progress);

// No samples of a trace serve all views, so each needs its own reading. Nothing unless `first` was
// read from traces that can be read again. The event is chosen.
std::optional<Profile> load_trace_again(const Request& request, const Profile& first,
                                        TraceView view, Needs needs, Diagnostics& diagnostics,
                                        Progress& progress);

// With the linker's names only.
Profile profile_of(std::shared_ptr<const stream::Recording> streamed, Survey& survey,
                   Progress& progress);

// "perf.data has no samples", with the filters that may be why.
std::string why_no_samples(const Request& request, const Profile& profile);

// Throws an Error that says how to record branch stacks, if the recording has none.
void require_branch_stacks(const stream::Recording& recording);

}  // namespace bt::profile
