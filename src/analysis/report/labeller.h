#pragma once

#include "analysis/line_numbering.h"
#include "analysis/report/fields.h"
#include "analysis/report/label.h"

namespace bt::analysis {

struct LabelOptions {
  bool full_paths = false;
  bool short_names = false;
  LineNumbering numbering = LineNumbering::kAbsolute;
  // Namesakes are told apart by no more than the rest of a row or node leaves open, unless labels
  // must be the same wherever they stand.
  bool is_beside_binary = false;
  bool is_uniform = false;
};

// Says what a frame, a context or a branch is called in each column, and in a chain.
class Labeller {
 public:
  Labeller(const profile::Profile& profile, const LabelOptions& options)
      : profile_(profile), options_(options) {}

  // Not marked as inlined: a function is one entry, however it was compiled.
  Label cell(Field field, const profile::Frame& frame) const;
  static Label cell(Field field, const profile::Context& context);
  static Label cell(Field field, perfdata::BranchFlags flags);
  Label chain_node(const profile::Frame& frame, bool with_line) const;

 private:
  Label line_of(const profile::Frame& frame) const;
  u32 symbol_of(const profile::Frame& frame) const;
  Label without_line(const profile::Frame& frame) const;
  u32 file_of(const profile::Frame& frame) const {
    return options_.full_paths ? frame.path : frame.file;
  }

  const profile::Profile& profile_;
  LabelOptions options_;
};

}  // namespace bt::analysis
