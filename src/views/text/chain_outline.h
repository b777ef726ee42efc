#pragma once

#include "analysis/report/report.h"
#include "views/text/styled_line.h"

// The chains under an entry as they are shown. The text report and the terminal UI only lay this
// out, so their nodes, figures and notes cannot differ.
namespace bt::text {

struct ChainStyle {
  enum class Value : u8 { kPercent, kPeriod, kCount };

  Value value = Value::kPercent;
  size_t most_branches = SIZE_MAX;  // under each node; or chains, in the flat styles
  // Sorted by symbol, a chain would begin by repeating its entry, and leaves that out.
  bool omits_own_function = false;
  std::string separator = ";";  // of folded chains
  bool colour = false;
};

struct ChainNode {
  u32 label = 0;
  std::string notes;  // empty, or " (...)"
};

// Nodes that follow each other without a fork.
struct ChainBranch {
  std::string value;  // empty for a trunk: what all of the entry's chains begin with
  Tone tone = Tone::kPlain;
  std::vector<ChainNode> nodes;  // none for the rest of a fractal
  size_t omitted = 0;            // leading nodes that are not shown
  std::vector<ChainBranch> branches;
};

inline constexpr std::string_view kRestOfChains = "[...]";

// A trunk, which may have no nodes. In the flat styles its branches are whole chains.
ChainBranch outline_chains(const analysis::Report& report, const analysis::Table& table,
                           const analysis::Entry& entry, const ChainStyle& style);

}  // namespace bt::text
