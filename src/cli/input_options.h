#pragma once

#include "cli/options.h"
#include "profile/sample_filter.h"
#include "symbols/search.h"

namespace bt::cli {

// The options of every command that reads a recording.
struct InputOptions {
  std::string path;
  symbols::Search search;
  unsigned threads = 0;
  bool demangle = true;
  bool full_paths = false;

  // Just -i and -f.
  void declare_file(OptionTable& options);
  void declare(OptionTable& options);
  // As in perf: the path given, else standard input if that is a pipe, else perf.data.
  std::string chosen_path() const;
};

// The options that choose samples.
struct FilterOptions {
  profile::CodeFilter code;

  // `object_letter` is the short form of --dsos, which perf's commands do not agree on.
  void declare(OptionTable& options, char object_letter);
  profile::SampleFilter samples(const perfdata::Header& header) const;

  const profile::SampleFilter& without_times() const { return samples_; }

 private:
  profile::SampleFilter samples_;
  std::string times_;
};

}  // namespace bt::cli
