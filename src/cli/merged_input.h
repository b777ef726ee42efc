#pragma once

#include "cli/input_options.h"
#include "cli/warnings.h"
#include "merge/selection.h"
#include "profile/symbolize.h"

namespace bt::cli {

// What a command wants of its recordings.
struct Reading {
  profile::CollectOptions collect;
  profile::SymbolizeOptions symbolize;
  merge::MergeOptions::Apart apart = merge::MergeOptions::Apart::kNothing;
  bool needs_branches = false;
  profile::TraceChoice::View of_trace = profile::TraceChoice::View::kInstructions;
  // Called for each recording, once it is read.
  std::function<void(const profile::Recording&)> inspect = warn_of_losses;

  void keep_branches() { collect.transfers = collect.transfer_ranges = true; }
};

// The options that `export` and `diff` share, and the reading that they ask for.
class MergedInput {
 public:
  InputOptions input;
  FilterOptions filters;
  std::string event;

  void declare(OptionTable& options);
  profile::SymbolizeOptions naming() const { return {inlines_, true, input.demangle}; }
  // Whether any option but --tid chooses among the samples or their frames.
  bool chooses_more_than_threads() const;
  // Such as "only libc.so.6, thread 12"; empty without filters.
  std::string filters_in_words() const;
  // Merged and symbolized. The filters on code are not yet applied.
  merge::MergedProfile read(std::span<const std::string> paths, Reading reading,
                            Progress& progress) const;
  // A trace has no samples that serve all views, so each needs its own reading. Empty unless
  // `first` was read from traces that can be read again.
  std::optional<merge::MergedProfile> read_trace_again(std::span<const std::string> paths,
                                                       const merge::MergedProfile& first,
                                                       profile::TraceChoice::View view,
                                                       Progress& progress) const;
  // Drops the other events, with a warning if the user chose none and they have samples.
  merge::Narrowed keep_one_event(merge::MergedProfile& merged) const;

 private:
  bool inlines_ = true;
  bool stitches_ = false;
  size_t most_frames_ = SIZE_MAX;
};

// For the result of read_trace_again().
merge::Narrowed narrowed_to_trace(merge::MergedProfile& merged);

// Throws Error if writing to `output` would replace one of the inputs.
void refuse_to_overwrite(const std::string& output, std::span<const std::string> inputs);

}  // namespace bt::cli
