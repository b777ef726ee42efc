#include "base/text.h"
#include "views/text/flow_text.h"
#include "views/text/flow_words.h"

namespace bt::text {
namespace {

using namespace analysis::flow;

void print_crash_stack(TextBuffer& out, std::span<const Label> stack, FlowSources& sources) {
  out << "\nThe stack, innermost first:\n";
  const std::vector<HiddenCalls> hidden = fold_stack(stack);
  auto next_hidden = hidden.begin();
  for (size_t i = 0; i < stack.size(); out << '\n') {
    if (next_hidden != hidden.end() && next_hidden->first == i) {
      out << "  " << next_hidden->text();
      i += next_hidden++->count;
      continue;
    }
    Label label = stack[i];
    if (label.kind == Label::Kind::kInlinedAgain) label.kind = Label::Kind::kInlined;
    label.start = Label::Start::kSeen;
    print_label(out.padded(fmt::format("  #{}", i++), -6) << ' ', label, sources);
  }
}

void print_last_lines(TextBuffer& out, std::span<const Crashes::Step> steps, FlowSources& sources) {
  if (steps.empty()) {
    out << "\nNo line of the program is known to have run before it. That takes debug information, "
           "and a trace that "
           "reaches back beyond libraries and handlers: see --last and --libraries.\n";
    return;
  }
  out << "\nThe last lines that ran, oldest first:\n";
  std::vector<u64> rounds(steps.size(), 1);  // of the repeat that starts there
  std::vector<bool> is_grouped(steps.size());
  size_t width = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    width = std::max(width, std::min<size_t>(steps[i].function->size(), 32));
    if (steps[i].length == 1) continue;
    rounds[i + 1 - steps[i].length] = steps[i].repeats;
    for (size_t back = 0; back < steps[i].length; ++back) is_grouped[i - back] = true;
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    if (rounds[i] > 1) out << "  × " << with_commas(rounds[i]) << '\n';
    out << (is_grouped[i] ? "  │ " : "    ");
    print_line(out.padded(printable(*steps[i].function), -static_cast<int>(width)) << "  ",
               steps[i].line, sources);
    if (!is_grouped[i] && steps[i].repeats > 1) out << "  × " << with_commas(steps[i].repeats);
    out << '\n';
  }
}

}  // namespace

void print_crashes(const Crashes& crashes, const source::Search& search, Diagnostics& diagnostics) {
  TextBuffer out;
  FlowSources sources(search);
  for (const Crashes::Crash& crash : crashes.all()) {
    out.print("{}# {}, process {}, thread {}\n{}.\n", out.size() ? "\n" : "",
              printable(crash.thread.name), crash.thread.pid, crash.thread.tid,
              crash.signal.describe());
    if (!crash.is_fatal) out << "A handler took it, and did not return.\n";
    print_crash_stack(out, crash.stack, sources);
    print_last_lines(out, crash.last_lines, sources);
  }
  out.flush();
  sources.warn_of_problems(diagnostics);
}

}  // namespace bt::text
