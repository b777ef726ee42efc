#include "base/text.h"
#include "binary/names/spelling.h"
#include "views/export/flame_svg.h"
#include "views/export/formats.h"
#include "views/text/figures.h"

namespace bt::exports {

void write_folded(const profile::Profile& profile, const flame::FlameOptions& options,
                  bool short_names, WholeFile& file) {
  const flame::NameTable table(std::array{&profile}, options);
  std::vector<std::string> words;
  for (const flame::Name& name : table.names()) {
    std::string& word =
        words.emplace_back(short_names ? names::shortened_name(name.text) : name.text);
    std::ranges::replace(word, ';', ':');
    word += name.kind == flame::Name::Kind::kInlined ? "_[i];" : ";";
  }
  const analysis::SpelledStacks stacks = table.stacks(0);
  print_in_parallel(stacks.rows().size(), file, [&](size_t i, TextBuffer& out) {
    const auto& [names, sum] = *stacks.rows()[i];
    for (const u32 name : names) out << words[name];
    out.truncate(out.size() - 1);
    (out << ' ').decimal(sum.weight.period) << '\n';
  });
}

void write_flame_graph(const profile::Profile& profile, const flame::FlameOptions& options,
                       bool short_names, WholeFile& file) {
  const flame::NameTable table(std::array{&profile}, options);
  const analysis::SpelledStacks stacks = table.stacks(0);
  const flame::FlameTree tree = flame::build_flame_tree(std::array{&stacks}, flame::kMostSvgBoxes);
  const auto style = [&](const flame::Box& box, const flame::Name& name) {
    const profile::Weight& weight = box.totals[0].weight;
    return flame::BoxStyle{fmt::format("{:.2f}%, period {}, {}",
                                       text::percent_of(weight.period, profile.total().period),
                                       weight.period, counted(weight.samples, "sample")),
                           flame::color_of(name)};
  };
  const std::string subject = profile.inputs.size() == 1
                                  ? profile.inputs[0].name
                                  : counted(profile.inputs.size(), "recording");
  TextBuffer out;
  flame::write_svg(
      tree, table.names(),
      {fmt::format("{} in {}", profile.event().name, subject),
       "Orange: functions. Teal: inlined. Violet: kernel. Grey: no name.", style, short_names},
      out);
  file.drain(out);
}

}  // namespace bt::exports
