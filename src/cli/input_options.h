#pragma once

#include "cli/options.h"
#include "profile/sample_filter.h"
#include "profile/trace_choice.h"
#include "symbols/search.h"

namespace bt::cli {

// The options of every command that reads a recording.
struct InputOptions {
  std::string path;
  symbols::Search search;
  unsigned threads = 0;
  bool demangle = true;
  bool full_paths = false;
  std::optional<trace::Itrace> itrace;
  bool reads_trace = true;

  // Just -i and -f.
  void declare_file(OptionTable& options);
  // Threads, and where to find binaries.
  void declare_search(OptionTable& options);
  // All but those, for a command that names its recordings in another way.
  void declare_reading(OptionTable& options);
  void declare(OptionTable& options);
  // --itrace, for the commands that read samples.
  void declare_trace(OptionTable& options);
  profile::TraceChoice trace_choice(profile::TraceChoice::View view) const {
    return {reads_trace ? view : profile::TraceChoice::View::kNone, itrace};
  }
  // As in perf: the path given, else standard input if that is a pipe, else perf.data.
  std::string chosen_path() const;
};

// The options that choose samples.
struct FilterOptions {
  profile::CodeFilter code;

  // `object_letter` is the short form of --dsos, which perf's commands do not agree on.
  void declare(OptionTable& options, char object_letter);
  // All but -C and --time.
  void declare_code_and_threads(OptionTable& options, char object_letter);
  profile::SampleFilter samples(const perfdata::Header& header) const;

  const profile::SampleFilter& without_times() const { return samples_; }
  const std::string& times() const { return times_; }

 private:
  profile::SampleFilter samples_;
  std::string times_;
};

}  // namespace bt::cli
