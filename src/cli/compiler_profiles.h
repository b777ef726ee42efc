#pragma once

#include <deque>

#include "analysis/pgo/binary_counts.h"
#include "base/text_buffer.h"
#include "cli/options.h"
#include "profile/load.h"

namespace bt::cli {

// The part of `export` that writes for optimizers: a file for one binary, or a folder for several.
class CompilerProfiles {
 public:
  enum class Format : u8 { kGcov, kLlvm, kGo, kFdata, kBolt, kProfgen };

  void declare(OptionTable& options);
  bool names_binaries() const { return !paths_.empty(); }
  bool names_gcc() const { return gcc_.has_value(); }

  // These throw Error.
  void open(const std::string& output, profile::Request& request);
  void write(Format format, const profile::Profile& profile, Diagnostics& diagnostics,
             Progress& progress) const;

 private:
  using Counts = analysis::pgo::BinaryCounts;

  TextBuffer spell(Format format, const Counts& counts, Diagnostics& diagnostics) const;
  void write_folder(Format format, std::span<const Counts> all, Diagnostics& diagnostics) const;

  std::vector<std::string> paths_;
  std::optional<u32> gcc_;
  std::string output_;
  std::vector<std::string> inputs_;  // which no output may replace
  bool fills_folder_ = false;
  std::deque<analysis::pgo::NamedBinary> binaries_;
};

}  // namespace bt::cli
