#pragma once

#include "analysis/diff/branch_comparison.h"
#include "base/text_buffer.h"

namespace bt::diff {

// The whole result. A table that was not asked for is absent.
struct Diff {
  BothSides<Subject> subjects;
  Scale scale;
  Change total;
  bool children = false;
  std::optional<std::vector<CostRow>> functions;
  std::optional<std::vector<CostRow>> lines;
  std::optional<std::vector<BranchRow>> branches;
};

// "name", for a line "name:3", and for one of several of that name "name (file.c)".
std::string describe(const CodeName& name);

// Each table is cut after `limit` rows.
void print_text(const Diff& diff, size_t limit, bool short_names, TextBuffer& out);
void print_json(const Diff& diff, TextBuffer& out);
void print_flame_graph(const Diff& diff, bool short_names, TextBuffer& out);

}  // namespace bt::diff
