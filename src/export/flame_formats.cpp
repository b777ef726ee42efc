#include "base/text.h"
#include "export/chunked_text.h"
#include "export/formats.h"
#include "flame/flame_svg.h"
#include "output/figures.h"

namespace bt::exports {

void write_folded(const merge::MergedProfile& merged, const flame::FlameOptions& options,
                  WholeFile& file) {
  const flame::NameTable table(std::array{&merged}, options);
  std::vector<std::string> words;
  for (const flame::Name& name : table.names()) {
    std::string& word = words.emplace_back(name.text);
    std::ranges::replace(word, ';', ':');
    word += name.kind == flame::Name::Kind::kInlined ? "_[i];" : ";";
  }
  const merge::SpelledStacks stacks = table.stacks(0);
  print_in_parallel(stacks.rows().size(), file, [&](size_t i, TextBuffer& out) {
    const auto& [names, sum] = *stacks.rows()[i];
    for (const u32 name : names) out << words[name];
    out.truncate(out.size() - 1);
    (out << ' ').decimal(sum.weight.period) << '\n';
  });
}

void write_flame_graph(const merge::MergedProfile& merged, u32 event,
                       const flame::FlameOptions& options, WholeFile& file) {
  const flame::NameTable table(std::array{&merged}, options);
  const merge::SpelledStacks stacks = table.stacks(0);
  const flame::FlameTree tree = flame::build_flame_tree(std::array{&stacks}, flame::kMostSvgBoxes);
  const auto style = [&](const flame::Box& box, const flame::Name& name) {
    const profile::Weight& weight = box.totals[0].weight;
    return flame::BoxStyle{
        fmt::format("{:.2f}%, period {}, {}",
                    output::percent_of(weight.period, merged.profile.totals[event].period),
                    weight.period, counted(weight.samples, "sample")),
        flame::color_of(name)};
  };
  const std::string subject = merged.inputs.size() == 1
                                  ? merged.inputs[0].name
                                  : counted(merged.inputs.size(), "recording");
  TextBuffer out;
  flame::write_svg(tree, table.names(),
                   {fmt::format("{} in {}", merged.events[event].name, subject),
                    "Orange: functions. Teal: inlined. Violet: kernel. Grey: no name.", style},
                   out);
  file.drain(out);
}

}  // namespace bt::exports
