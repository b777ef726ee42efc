#include "tui/report_keys.h"

#include "base/error.h"
#include "base/text.h"

namespace bt::tui {
namespace {

using analysis::Field;
using analysis::ReportKind;

std::string next_kind(ReportKind kind, Changes& changes) {
  changes.kind = kind == ReportKind::kSamples    ? ReportKind::kBranches
                 : kind == ReportKind::kBranches ? ReportKind::kBranchHistory
                                                 : ReportKind::kSamples;
  // Each kind has keys and an order of its own.
  changes.sort = "";
  changes.children = changes.callers_first = changes.chain_lines = std::nullopt;
  return changes.kind == ReportKind::kSamples    ? "Samples"
         : changes.kind == ReportKind::kBranches ? "Branches"
                                                 : "Branch history";
}

}  // namespace

std::optional<Toggled> toggle_setting(u32 key, const Session& session) {
  const analysis::ReportOptions& now = session.plan().analysis;
  Toggled toggled{session.settings()};
  Changes& changes = toggled.settings.changes;
  const auto flip = [&](auto& setting, bool was_on, const char* on, const char* off) {
    setting = !was_on;
    toggled.message = was_on ? off : on;
  };
  const bool is_history = now.kind == ReportKind::kBranchHistory;
  switch (key) {
    case 'o':
      flip(changes.callers_first, now.chains.callers_first,
           is_history ? "Oldest branch first" : "Callers first",
           is_history ? "Newest branch first" : "Callees first");
      break;
    case 'u':
      flip(changes.children, now.children, "With children", "Without children");
      break;
    case 'I':
      flip(changes.inlines, session.plan().inlines, "With inlined functions",
           "Without inlined functions");
      break;
    case 'S':
      flip(changes.chain_lines, now.chains.with_lines, "Chains by line", "Chains by function");
      break;
    case 'R':
      flip(changes.folds_recursion, now.chains.folds_recursion, "Recursion folded",
           "Recursion in full");
      break;
    case 'N':
      flip(toggled.settings.short_names, now.labels.short_names, "Short names", "Whole names");
      break;
    case '#':
      toggled.settings.numbering = analysis::next_numbering(now.labels.numbering);
      toggled.message = fmt::format("Line numbers: {}", name_of(toggled.settings.numbering));
      break;
    case 'b':
      if (session.recording().trace_samples())
        fail("A trace is decoded for one kind of report: start with -b or --branch-history");
      toggled.message = next_kind(now.kind, changes);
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
