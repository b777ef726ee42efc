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
  // Such as "only libc.so.6, thread 12"; empty without filters.
  std::string filters_in_words() const;
  // Merged and symbolized. The filters on code are not yet applied.
  merge::MergedProfile read(std::span<const std::string> paths, Reading reading,
                            Progress& progress) const;
  // Drops the other events, with a warning if the user chose none and they have samples.
  merge::Narrowed keep_one_event(merge::MergedProfile& merged) const;

 private:
  bool inlines_ = true;
  bool stitches_ = false;
  size_t most_frames_ = SIZE_MAX;
};

// Throws Error if writing to `output` would replace one of the inputs.
void refuse_to_overwrite(const std::string& output, std::span<const std::string> inputs);

}  // namespace bt::cli
