#include "views/text/flow_text.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/text_buffer.h"
#include "binary/source/finder.h"

namespace bt::text {
namespace {

using namespace analysis::flow;

// Deeper calls start again at the left, after the number of levels left out.
constexpr size_t kWidestIndentation = 40;
constexpr u32 kContextLines = 2;

std::string with_commas(u64 number) {
  std::string text = std::to_string(number);
  for (size_t at = text.size(); at > 3;) text.insert(at -= 3, ",");
  return text;
}

class Sources {
 public:
  explicit Sources(const source::Search& search) : finder_(search) {}

  // Empty if the line is not there, or is known to be another than was compiled.
  std::optional<std::string> text(const SourceFile& file, u32 number) {
    const source::File*& found = files_[&file];
    if (!found) order_.push_back(found = &finder_.find(*file.object, *file.entry));
    if (found->state == State::kDifferent || number - 1 >= found->text.line_count())
      return std::nullopt;
    return found->text.line(number);
  }

  void warn_of_problems(Diagnostics& diagnostics) const {
    std::vector<const source::File*> missing;
    for (const source::File* file : order_) {
      if (!file->found())
        missing.push_back(file);
      else if (const std::string problem = file->problem(); !problem.empty())
        diagnostics.warn("{}", problem);
    }
    if (missing.size() == 1) diagnostics.warn("{}", missing[0]->problem());
    if (missing.size() > 1)
      diagnostics.warn(
          "{} source files were not found, such as {}; --source and --prefix say where to look",
          missing.size(), missing.back()->recorded_path);
  }

 private:
  using State = source::File::State;

  source::Finder finder_;
  absl::flat_hash_map<const SourceFile*, const source::File*> files_;
  std::vector<const source::File*> order_;
};

void print_line(TextBuffer& out, const Line& line) {
  (out << printable(base_name(line.file->path)) << ':').decimal(line.number);
}

void print_label(TextBuffer& out, const Label& label, Sources& sources) {
  using enum Label::Kind;
  if (label.kind == kSourceLine) {
    print_line(out, label.line);
    if (const auto text = sources.text(*label.line.file, label.line.number))
      out << "  " << trim(*text);
    return;
  }
  if (label.kind == kNote)
    out << "-- " << printable(*label.text);
  else
    out << printable(*label.text);
  if (label.object) out << " [" << printable(label.object->short_name()) << ']';
  if (label.kind == kTailCall) out << " (tail call)";
  if (label.kind == kInlined) out << " (inlined)";
  if (label.kind == kInlinedAgain) out << " (inlined, continued)";
  if (label.kind == kSignalHandler) out << " (signal handler)";
  if (label.line.file) print_line(out << "  ", label.line);
}

// Without recursion, as a trace can be a million calls deep.
void print_tree(TextBuffer& out, const Tree& tree, u32 root, u64 tail, Sources& sources) {
  struct Level {
    std::span<const Item> rest;
    bool repeats;  // it is a group's
  };
  const u64 lines = tree.node(root).lines - 1;
  u64 skip = tail && lines > tail ? lines - tail : 0;
  std::vector<Level> levels{{tree.children(root), false}};
  const auto indent = [&] {
    const size_t first = (levels.size() - 1) / kWidestIndentation * kWidestIndentation;
    if (first) out << "[+" << with_commas(first) << "] ";
    for (size_t i = first + 1; i < levels.size(); ++i) out << (levels[i].repeats ? "│ " : "  ");
  };
  while (!levels.empty()) {
    std::span<const Item>& rest = levels.back().rest;
    const size_t siblings = rest.size();
    for (; !rest.empty() && skip >= tree.node(rest[0].node).lines; rest = rest.subspan(1))
      skip -= tree.node(rest[0].node).lines;
    if (rest.size() != siblings) {
      indent();
      out << "…\n";
    }
    if (rest.empty()) {
      levels.pop_back();
      continue;
    }
    const Item item = rest[0];
    rest = rest.subspan(1);
    skip -= skip > 0;
    const Label& label = tree.node(item.node).label;
    const bool is_group = label.kind == Label::Kind::kGroup;
    indent();
    if (!is_group) print_label(out, label, sources);
    if (item.repeats > 1) out << (is_group ? "× " : "  × ") << with_commas(item.repeats);
    (out << '\n').flush_if_large();
    levels.push_back({tree.children(item.node), is_group});
  }
}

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

void print_source(TextBuffer& out, const Line& line, u32 context, Sources& sources) {
  if (!line.file) return;
  for (u32 number = line.number - std::min(line.number - 1, context);
       number - line.number != context + 1; ++number) {
    if (const auto text = sources.text(*line.file, number))
      (out << (number == line.number ? "  > " : "    ")).decimal(number, 5)
          << "  " << *text << '\n';
  }
}

void print_calls(TextBuffer& out, const Diff::Parting& parting, Sources& sources) {
  size_t depth = 0;
  const auto print = [&](const Label& label) {
    print_label(out.repeat(' ', 2 * std::min(++depth, kWidestIndentation)), label, sources);
    out << '\n';
  };
  const std::function<void(const Scope*)> print_scopes = [&](const Scope* scope) {
    if (!scope) return;
    print_scopes(scope->parent);
    print({Label::Kind::kInlined, scope->name, nullptr, scope->call});
  };
  for (const auto& [function, site] : parting.calls) {
    if (site) print_scopes(site->scope);
    const bool same_object = site && site->object == function->object;
    print({Label::Kind::kCall, function->name, same_object ? nullptr : function->object,
           site ? site->line : Line{}});
  }
  print_scopes(parting.place->scope);
}

}  // namespace

void print_flow(const Flow& flow, u64 tail, const source::Search& search,
                Diagnostics& diagnostics) {
  TextBuffer out;
  Sources sources(search);
  bool first = true;
  for (const Flow::Thread& thread : flow.threads()) {
    if (flow.tree().children(thread.root).empty()) continue;
    if (flow.threads().size() > 1) {
      out.print("{}# {}, process {}, thread {}\n", std::exchange(first, false) ? "" : "\n",
                printable(thread.name), thread.pid, thread.tid);
    }
    print_tree(out, flow.tree(), thread.root, tail, sources);
  }
  out.flush();
  sources.warn_of_problems(diagnostics);
}

void print_flow_diff(const Diff& diff, const std::array<std::string, 2>& names,
                     const source::Search& search, Diagnostics& diagnostics) {
  TextBuffer out;
  Sources sources(search);
  const std::string common = with_commas(diff.common_branches());
  const auto& threads = diff.threads();
  if (!diff.parting()) {
    out.print("The runs take the same {} branches", common);
    if (threads[0].size() != threads[1].size()) {
      out.print(" in the threads that both have, but {} has {} and {} has {}", printable(names[0]),
                counted(threads[0].size(), "thread"), printable(names[1]), threads[1].size());
    }
    return (out << ".\n").flush();
  }
  const Diff::Parting& parting = *diff.parting();
  out.print("The runs part after {} common branches", common);
  if (parting.thread)
    out.print(" of threads {} and {}", threads[0][parting.thread], threads[1][parting.thread]);
  out << ", inside\n\n";
  print_calls(out, parting, sources);
  print_place(out << "\nat ", *parting.place);
  print_source(out, parting.place->line, kContextLines, sources);
  for (const size_t side : {0, 1}) {
    out << '\n' << printable(names[side]);
    if (const Place* next = parting.next[side]) {
      print_place(out << " goes on at ", *next);
      print_source(out, next->line, 0, sources);
    } else {
      out << " ends before that\n";
    }
  }
  out.flush();
  sources.warn_of_problems(diagnostics);
}

}  // namespace bt::text
