#include "base/error.h"
#include "base/text.h"
#include "views/tui/screens.h"

namespace bt::tui {
namespace {

using analysis::Field;
using analysis::ReportKind;

// Each kind has keys and an order of its own.
std::string next_kind(ReportKind kind, text::ReportChoices& choices) {
  choices.branch_stack = kind == ReportKind::kSamples;
  choices.branch_history = kind == ReportKind::kBranches;
  choices.chains_with_branches = choices.chains_asked_for = false;
  choices.children = choices.callers_first = choices.chain_lines = std::nullopt;
  sort_by("", choices);
  return *choices.branch_stack ? "Branches" : choices.branch_history ? "Branch history" : "Samples";
}

}  // namespace

void sort_by(std::string_view keys, text::ReportChoices& choices) {
  choices.sort = choices.fields = {};
  choices.given.style.columns.widths.clear();
  if (!keys.empty()) choices.sort.parse(keys);
}

std::optional<Toggled> toggle_setting(u32 key, const Session& session) {
  const analysis::ReportOptions& now = session.plan().analysis;
  Toggled toggled{session.settings()};
  text::ReportChoices& choices = toggled.settings.report;
  analysis::LabelOptions& labels = choices.given.analysis.labels;
  const auto flip = [&](auto& setting, bool was_on, const char* on, const char* off) {
    setting = !was_on;
    toggled.message = was_on ? off : on;
  };
  const bool is_history = now.kind == ReportKind::kBranchHistory;
  switch (key) {
    case 'o':
      flip(choices.callers_first, now.chains.callers_first,
           is_history ? "Oldest branch first" : "Callers first",
           is_history ? "Newest branch first" : "Callees first");
      break;
    case 'u':
      flip(choices.children, now.children, "With children", "Without children");
      break;
    case 'I':
      flip(toggled.settings.inlines, session.settings().inlines, "With inlined functions",
           "Without inlined functions");
      break;
    case 'S':
      flip(choices.chain_lines, now.chains.with_lines, "Chains by line", "Chains by function");
      break;
    case 'R':
      flip(choices.folds_recursion, now.chains.folds_recursion, "Recursion folded",
           "Recursion in full");
      break;
    case 'N':
      flip(labels.short_names, now.labels.short_names, "Short names", "Whole names");
      break;
    case '#':
      labels.numbering = analysis::next_numbering(now.labels.numbering);
      toggled.message = fmt::format("Line numbers: {}", name_of(labels.numbering));
      break;
    case 'b':
      toggled.message = next_kind(now.kind, choices);
      break;
    default:
      return std::nullopt;
  }
  return toggled;
}

Settings::Thread thread_of(const analysis::Report& report, const analysis::Entry& entry) {
  for (const Field field : {Field::kTid, Field::kPid, Field::kTgid, Field::kComm})
    for (size_t key = 0; key < entry.cells.size(); ++key)
      if (const analysis::Label cell = entry.cells[key]; report.options.keys[key] == field)
        return {std::string(trim(report.vocabulary.text(cell))),
                [field, cell](const profile::Context& context) {
                  return analysis::Labeller::cell(field, context) == cell;
                }};
  fail("This row is of no one thread; sort by comm or tid");
}

}  // namespace bt::tui
