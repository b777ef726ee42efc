#pragma once

#include "cli/options.h"
#include "source/search.h"

namespace bt::cli {

// The options of every command that shows source text.
class SourceOptions {
 public:
  // `letter` is the short form of --source, which only `perf probe` has.
  void declare(OptionTable& options, char letter = 0);
  source::Search search(const std::string& symfs) const;

 private:
  source::Search search_;
};

}  // namespace bt::cli
