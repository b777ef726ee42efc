#include "base/text.h"
#include "views/text/flow_text.h"
#include "views/text/flow_words.h"

namespace bt::text {
namespace {

using namespace analysis::flow;

constexpr u32 kContextLines = 2;
constexpr size_t kMostPartings = 20;
constexpr size_t kMostInParting = 10;
constexpr size_t kMostInSummary = 40;

void print_place(TextBuffer& out, const Place& place) {
  if (place.scope || place.function)
    out << printable(place.scope ? *place.scope->name : *place.function->name) << "  ";
  if (place.line.file) {
    print_line(out, place.line);
    out << "  ";
  }
  out << '[';
  if (place.object) out << printable(place.object->short_name()) << ' ';
  (out << "0x").hex(place.address) << "]\n";
}

void print_source(TextBuffer& out, const Line& line, u32 context, FlowSources& sources) {
  if (!line.file) return;
  for (u32 number = line.number - std::min(line.number - 1, context);
       number - line.number != context + 1; ++number) {
    if (const auto text = sources.text(*line.file, number))
      (out << (number == line.number ? "  > " : "    ")).decimal(number, 5)
          << "  " << *text << '\n';
  }
}

void print_calls(TextBuffer& out, const Diff::Parting& parting, FlowSources& sources) {
  std::vector<Label> labels;
  const auto add_scopes = [&](const Scope* scope) {
    for (; scope; scope = scope->parent)
      labels.push_back({.kind = Label::Kind::kInlined, .text = scope->name, .line = scope->call});
  };
  add_scopes(parting.place->scope);
  for (const Walker::Call* call = parting.call.get(); call; call = call->caller.get()) {
    const Place* site = call->site;
    const symbols::Object* object = call->function->object;
    labels.push_back({.kind = Label::Kind::kCall,
                      .text = call->function->name,
                      .object = site && site->object == object ? nullptr : object,
                      .line = site ? site->line : Line{}});
    if (site) add_scopes(site->scope);
  }
  std::ranges::reverse(labels);
  const std::vector<HiddenCalls> hidden = fold_stack(labels);
  auto next_hidden = hidden.begin();
  for (size_t i = 0, depth = 1; i < labels.size(); out << '\n') {
    out.repeat(' ', 2 * std::min(depth++, kWidestIndentation));
    if (next_hidden != hidden.end() && next_hidden->first == i) {
      out << next_hidden->text();
      i += next_hidden++->count;
    } else {
      print_label(out, labels[i++], sources);
    }
  }
}

void print_only(TextBuffer& out, const Diff::OnlyOne& only, size_t most, FlowSources& sources) {
  if (only.rounds)
    out.print("    goes round {} more time{}\n", with_commas(only.rounds),
              only.rounds == 1 ? "" : "s");
  for (size_t count = 0; const auto& [name, calls] : only.calls) {
    if (count++ == most) break;
    out << "    calls " << printable(name) << (calls > 1 ? "  × " + with_commas(calls) : "")
        << '\n';
  }
  if (only.calls.size() > most)
    out.print("    … and {}\n", counted(only.calls.size() - most, "more function"));
  for (size_t count = 0; const auto& [key, line] : only.lines) {
    if (count++ == most) break;
    print_line(out << "    runs ", line, sources);
    out << '\n';
  }
  if (only.lines.size() > most)
    out.print("    … and {}\n", counted(only.lines.size() - most, "more line"));
}

bool print_sides(TextBuffer& out, const std::array<Diff::OnlyOne, 2>& only,
                 const std::array<std::string, 2>& names, size_t most, FlowSources& sources) {
  bool has_printed = false;
  for (const size_t side : {0, 1}) {
    if (only[side].calls.empty() && only[side].lines.empty() && !only[side].rounds) continue;
    out << "  only " << printable(names[side]) << '\n';
    print_only(out, only[side], most, sources);
    has_printed = true;
  }
  return has_printed;
}

void print_first_parting(TextBuffer& out, const Diff& diff, const std::array<std::string, 2>& names,
                         FlowSources& sources) {
  const Diff::Parting& parting = diff.partings()[0];
  out.print("The runs part after {} common branches", with_commas(parting.common_branches));
  if (parting.thread)
    out.print(" of threads {} and {}", diff.threads()[0][parting.thread],
              diff.threads()[1][parting.thread]);
  out << ", inside\n\n";
  print_calls(out, parting, sources);
  print_place(out << "\nat ", *parting.place);
  print_source(out, parting.place->line, kContextLines, sources);
  if (parting.library)
    out << "\nThey part inside its call of " << printable(*parting.library->name) << ".\n";
  for (const size_t side : {0, 1}) {
    out << '\n' << printable(names[side]);
    if (const Place* next = parting.next[side]) {
      print_place(out << " goes on at ", *next);
      print_source(out, next->line, 0, sources);
    } else {
      out << " ends before that\n";
    }
  }
}

void print_partings(TextBuffer& out, const Diff& diff, const std::array<std::string, 2>& names,
                    FlowSources& sources) {
  const std::span<const Diff::Parting> partings = diff.partings();
  out.print("\n# Where they part, in order: {}\n", counted(partings.size(), "place"));
  for (size_t number = 0;
       const Diff::Parting& parting : partings.first(std::min(partings.size(), kMostPartings))) {
    out.print("\n{}. ", ++number);
    if (parting.times > 1) out.print("{} times ", with_commas(parting.times));
    if (parting.thread)
      out.print("in threads {} and {} ", diff.threads()[0][parting.thread],
                diff.threads()[1][parting.thread]);
    if (parting.library) out << "inside " << printable(*parting.library->name) << ", called ";
    print_place(out << "at ", *parting.place);
    print_source(out, parting.place->line, 0, sources);
    print_sides(out, parting.only, names, kMostInParting, sources);
    if (parting.meeting)
      print_place(out << "  they meet again at ", *parting.meeting);
    else
      out << "  they do not meet again\n";
  }
  if (partings.size() > kMostPartings)
    out.print("\n… and {}; --from narrows the comparison\n",
              counted(partings.size() - kMostPartings, "more place"));
}

}  // namespace

void print_flow_diff(const Diff& diff, const std::array<std::string, 2>& names,
                     const source::Search& search, Diagnostics& diagnostics) {
  TextBuffer out;
  FlowSources sources(search);
  const auto& threads = diff.threads();
  if (diff.partings().empty()) {
    out.print("The runs take the same {} branches", with_commas(diff.common_branches()));
    if (threads[0].size() == threads[1].size()) return (out << ".\n").flush();
    out.print(" in the threads that both have, but {} has {} and {} has {}.\n", printable(names[0]),
              counted(threads[0].size(), "thread"), printable(names[1]), threads[1].size());
  } else {
    print_first_parting(out, diff, names, sources);
    print_partings(out, diff, names, sources);
  }
  out << "\n# Over the whole runs\n\n";
  if (!print_sides(out, diff.only(), names, kMostInSummary, sources))
    out << "  Both call the same functions and run the same lines.\n";
  out.flush();
  sources.warn_of_problems(diagnostics);
}

}  // namespace bt::text
