#pragma once

#include "binary/source/search.h"
#include "cli/options.h"
#include "profile/load.h"

namespace bt::cli {

// The options that say what to read and which of it, in groups. They mean the same in every
// command.
class InputOptions {
 public:
  profile::Request request;
  unsigned threads = 0;
  bool full_paths = false;

  // -i and -f.
  void declare_files(OptionTable& options);
  // Threads, and where to find binaries.
  void declare_search(OptionTable& options);
  // Those, and how names are spelled.
  void declare_reading(OptionTable& options);
  void declare_trace(OptionTable& options);
  // `letter` is the short form of --source, which only `perf probe` has.
  void declare_sources(OptionTable& options, char letter = 0);
  // The filters on code and threads, the sources, and --mine. `object_letter` is the short form of
  // --dsos, which perf's commands do not agree on.
  void declare_choice(OptionTable& options, char object_letter = 'd');
  // All but the files: for a command that shows samples.
  void declare_samples(OptionTable& options, char object_letter = 'd');
  void declare_inline(OptionTable& options);
  // --inline, and how much of each chain to read.
  void declare_chains(OptionTable& options);

  // Once the options are parsed. As in perf, the default is standard input if that is a pipe, and
  // else perf.data. These throw Error.
  profile::Request chosen() const;
  std::string only_path() const;
  source::Search sources() const;

  // Such as "only libc.so.6, thread 12"; empty without filters.
  std::string filters_in_words() const;

 private:
  source::Search sources_;
  std::vector<std::string> mine_;
};

// Throws Error if writing to `output` would replace one of the inputs.
void refuse_to_overwrite(const std::string& output, std::span<const std::string> inputs);

}  // namespace bt::cli
