#pragma once

#include "cli/options.h"
#include "names/pattern.h"
#include "source/search.h"

namespace bt::cli {

// The options of every command that shows source text.
class SourceOptions {
 public:
  // `letter` is the short form of --source, which only `perf probe` has.
  void declare(OptionTable& options, char letter = 0);
  // Also --mine.
  void declare_with_mine(OptionTable& options);
  source::Search search(const std::string& symfs) const;
  // Throws Error if --mine was given, and inlined frames are not to be had.
  names::IsMine is_mine(const std::string& symfs, bool inlines = true) const;

 private:
  source::Search search_;
  std::vector<std::string> mine_;
};

}  // namespace bt::cli
