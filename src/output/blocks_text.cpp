#include "output/blocks_text.h"

#include "output/aligned_table.h"
#include "output/figures.h"
#include "output/report_text.h"

namespace bt::output {
namespace {

using analysis::BlockCost;
using analysis::Field;

double mean_cycles(const BlockCost& block) {
  return static_cast<double>(block.cycles) / static_cast<double>(block.executions);
}

AlignedTable lay_out(const analysis::BlockTable& table, const analysis::Vocabulary& vocabulary,
                     const analysis::ReportOptions& options) {
  const profile::Profile& profile = vocabulary.profile;
  const analysis::Labeller labeller(profile, options.labels);
  const auto text = [&](Field field, u32 location) {
    const profile::Frame& frame = profile.frames[profile.frame_at(location)];
    const bool has_nothing = !frame.line && !profile.places[location].symbol;
    const Field shown = field == Field::kSourceLine && has_nothing ? Field::kAddress : field;
    return vocabulary.text(labeller.cell(shown, frame));
  };
  double sum_of_means = 0;
  for (const BlockCost& block : table.blocks) sum_of_means += mean_cycles(block);

  AlignedTable rows({{"Sampled Cycles%"},
                     {"Sampled Cycles"},
                     {"Avg Cycles%"},
                     {"Avg Cycles"},
                     {"Median"},
                     {"P90"},
                     {"Seen"},
                     {"[Program Block Range]", false},
                     {"Address", false},
                     {"Shared Object", false},
                     {"Symbol", false}});
  for (const BlockCost& block : table.blocks) {
    const double percent = percent_of(block.cycles, table.cycles);
    if (percent < options.percent_limit) break;
    rows.add_row({fmt::format("{:.2f}%", percent), std::to_string(block.cycles),
                  fmt::format("{:.2f}%", 100 * mean_cycles(block) / sum_of_means),
                  rounded_text(mean_cycles(block)), std::to_string(block.median),
                  std::to_string(block.ninetieth_percentile), std::to_string(block.executions),
                  fmt::format("[{} -> {}]", text(Field::kSourceLine, block.start),
                              text(Field::kSourceLine, block.end)),
                  text(Field::kAddress, block.start), text(Field::kDso, block.start),
                  text(Field::kSymbol, block.end)});
  }
  return rows;
}

}  // namespace

void print_block_costs(std::span<const analysis::BlockTable> tables,
                       const analysis::Vocabulary& vocabulary,
                       const analysis::ReportOptions& options, bool quiet) {
  TextBuffer out;
  for (const analysis::BlockTable& table : tables) {
    if (!quiet) {
      print_totals(vocabulary.profile, {&table.event, 1}, vocabulary.profile.totals[table.event],
                   out);
      out.print("# Cycles in blocks: {}\n", table.cycles);
      if (table.cycles_over_gaps)
        out.print("# Cycles between branches that cannot be one path, left out: {}\n",
                  table.cycles_over_gaps);
      out << "#\n";
    }
    lay_out(table, vocabulary, options).print(!quiet, out);
    out << '\n';
  }
  out.flush();
}

}  // namespace bt::output
