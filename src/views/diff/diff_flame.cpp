#include <cmath>

#include "views/diff/diff.h"
#include "views/export/flame_svg.h"

namespace bt::diff {
namespace {

std::string color_of(const Change& change) {
  if (change.is_noise) return "#e2e2e2";
  const double strength =
      std::abs(change.percent()) / std::max(change.percents[kOld], change.percents[kNew]);
  const auto pale = static_cast<int>(205 - 105 * strength);
  return change.percent() > 0 ? fmt::format("#ff{0:02x}{0:02x}", pale)
                              : fmt::format("#{:02x}{:02x}ff", pale, pale / 2 + 115);
}

}  // namespace

// A box is as wide as both sides together, so that code that is gone shows too.
void print_flame_graph(const Diff& diff, bool short_names, TextBuffer& out) {
  const auto& [before, after] = diff.subjects;
  const flame::NameTable table(std::array<const profile::Profile*, 2>{&before, &after},
                               {.across_builds = true});
  const analysis::SpelledStacks old_stacks = table.stacks(kOld);
  const analysis::SpelledStacks new_stacks = table.stacks(kNew);
  const flame::FlameTree tree =
      flame::build_flame_tree(std::array{&old_stacks, &new_stacks}, flame::kMostSvgBoxes);
  const auto style = [&](const flame::Box& box, const flame::Name&) {
    const Change change = diff.scale.judge(box.totals, tree.boxes.size());
    return flame::BoxStyle{
        fmt::format("{:.2f}% to {:.2f}%, {:+.2f}%{}", change.percents[kOld], change.percents[kNew],
                    change.percent(), change.is_noise ? ", within noise" : ""),
        color_of(change)};
  };
  flame::write_svg(
      tree, table.names(),
      {fmt::format("From {} to {}", before.inputs[0].name, after.inputs[0].name),
       "Red: costs more. Blue: costs less. Grey: within noise. Width: both recordings together.",
       style, short_names},
      out);
}

}  // namespace bt::diff
