#include "analysis/doctor/diagnose.h"
#include "base/error.h"
#include "base/parallel.h"
#include "cli/command.h"
#include "cli/display_options.h"
#include "cli/input_options.h"
#include "views/text/annotation_sheet.h"
#include "views/text/figures.h"

namespace bt::cli {
namespace {

using analysis::SampledFunction;

class AnnotateCommand final : public Command {
 public:
  void declare(OptionTable& options) override {
    options.value('s', "symbol", "FUNC",
                  "This function, inlined or not (default: all with samples)",
                  [this](std::string_view name) { input_.request.code.functions.emplace(name); });
    input_.declare_files(options);
    input_.declare_samples(options);
    options.text('e', "event", "NAME", "Only this event", event_);
    options.flag(0, "asm", "Show the instructions between the lines, with arrows for jumps", asm_);
    options.add({0, "open", Option::Kind::kAttachedValue, "LEVELS",
                 "Show the lines of inlined code under the line that calls it",
                 [this](std::string_view text) {
                   open_levels_ = text.empty() ? SIZE_MAX : to_count(text);
                 }});
    declare_figures(options);
    declare_syntax(options, style_.syntax);
    declare_line_numbers(options, "absolute", [this](auto how) { style_.numbering = how; });
    display_.declare(options);
    options.toggle(0, "stdio", "Print text, as is done anyway", [](bool) {});
    options.unsupported(
        "D:dump-raw-trace l:print-line m:modules P:full-paths q:quiet v:verbose addr2line asm-raw "
        "code-with-type data-type demangle-kernel group gtk ignore-vmlinux insn-stat "
        "objdump "
        "prefix-strip skip-empty skip-missing stdio2 tui type-stat");
  }

  int run(Arguments operands) override {
    input_.request.code.functions.insert(operands.begin(), operands.end());
    style_.appearance = display_.appearance();
    with_threads(input_.threads, [this] { read_and_print(); });
    return 0;
  }

 private:
  void declare_figures(OptionTable& options) {
    options.flag(0, "children", "Add a column that counts the functions that each line calls",
                 style_.children);
    options.flag('n', "show-nr-samples", "Add a column of sample counts", style_.shows_samples);
    options.flag(0, "show-total-period", "Add a column of periods", style_.shows_period);
    options.value(0, "percent-limit", "PERCENT", "Leave out functions below this",
                  [this](std::string_view text) { percent_limit_ = to_percent(text); });
    options.value(0, "percent-type", "TYPE",
                  "global-period (the default), global-hits, local-period or local-hits",
                  [this](std::string_view type) {
                    style_.local = type.starts_with("local-");
                    style_.by_samples = type.ends_with("-hits");
                    if (type != fmt::format("{}-{}", style_.local ? "local" : "global",
                                            style_.by_samples ? "hits" : "period"))
                      fail("'{}' is not global- or local-, then period or hits", type);
                  });
  }

  profile::Needs needs_of(const stream::Recording& recording) const {
    using namespace profile::need;
    if (style_.children && !recording.header().any_event(&perfdata::Attr::has_call_chain))
      fail("--children: the recording has no call chains; record with -g");
    if (style_.children && asm_) fail("--children is for lines of source, not for --asm");
    return kBranchSites | kMisses | kSource | (style_.children ? kChains : 0);
  }

  void read_and_print() {
    Progress progress;
    const profile::Profile profile =
        load(input_.chosen(), profile::TraceView::kInstructions,
             std::bind_front(&AnnotateCommand::needs_of, this), diagnostics, progress);
    const auto branches = analysis::find_branch_sites(profile);
    const std::vector<bool> covered = frames_covered(profile, input_.request.code);
    progress.finish();

    source::Finder finder(input_.sources());
    std::optional<Pager> pager;
    for (const u32 event : chosen_events(profile, event_)) {
      style_.event = profile.events[event].name;
      style_.total = profile.totals[event];
      style_.software_branches = profile.events[event].attr.has_software_branches();
      style_.cycles_note = text::cycles_note(profile);
      const analysis::Annotator annotator(select(profile, {event}), finder,
                                          {.children = style_.children, .branches = branches});
      const std::vector<const SampledFunction*> functions = choose(annotator, covered);
      if (!pager && !functions.empty()) pager.emplace(display_.wants_pager());
      print(annotator, functions, finder);
    }
    doctor::warn_of_unknowns(profile, diagnostics);
    if (!pager)
      fail("{} has no samples in a named function that the options allow", profile.inputs[0].name);
  }

  std::vector<const SampledFunction*> choose(const analysis::Annotator& annotator,
                                             const std::vector<bool>& covered) const {
    std::vector<const SampledFunction*> chosen;
    for (const SampledFunction& function : annotator.functions()) {
      const profile::Weight& weight = style_.children ? function.children : function.total;
      if (weight.samples &&
          text::percent_of(weight.period, style_.total.period) >= percent_limit_ &&
          (!function.always_inlined || !input_.request.code.functions.empty()) &&
          std::ranges::any_of(function.frames, [&](u32 frame) { return covered[frame]; }))
        chosen.push_back(&function);
    }
    return chosen;
  }

  void print(const analysis::Annotator& annotator,
             const std::vector<const SampledFunction*>& functions, source::Finder& finder) const {
    struct Slot {
      const SampledFunction* function = nullptr;
      TextBuffer text;
    };
    std::vector<Slot> slots(pipeline_slots());
    size_t next = 0;
    run_pipeline(
        [&](size_t slot) {
          if (next == functions.size()) return false;
          slots[slot].function = functions[next++];
          return true;
        },
        [&](size_t slot) {
          print(annotator.annotate(*slots[slot].function), finder, slots[slot].text);
        },
        [&](size_t slot) { slots[slot].text.flush(); });
  }

  void print(const analysis::Annotation& annotation, source::Finder& finder,
             TextBuffer& out) const {
    std::vector<analysis::CodeLine> code;
    std::string problem;
    try {
      if (asm_ || !annotation.has_lines()) code = disassemble(annotation, style_.syntax, finder);
    } catch (const Error& error) {
      problem = printable(error.what());
    }
    const auto is_open = [this](const auto&, size_t depth) { return depth < open_levels_; };
    const text::AnnotationSheet sheet = code.empty()
                                            ? text::AnnotationSheet(annotation, style_, is_open)
                                            : text::AnnotationSheet(annotation, style_, code);
    const bool colour = style_.appearance.colour;
    for (const text::StyledLine& line : sheet.heading()) line.print(colour, out << "# ");
    if (!problem.empty())
      text::StyledLine(problem, text::Tone::kWarning).print(colour, out << "# ");
    out << "#\n" << sheet.column_names().text() << '\n';
    for (size_t row = 0; row < sheet.rows().size(); ++row) sheet.line(row).print(colour, out);
    out << '\n';
  }

  InputOptions input_;
  DisplayOptions display_;
  text::AnnotationStyle style_;

  std::string event_;
  double percent_limit_ = 0;
  size_t open_levels_ = 0;
  bool asm_ = false;
};

}  // namespace

extern const CommandInfo kAnnotateCommand = {
    "annotate", "Show functions' source with the cost of each line", "[FUNC...]",
    "backtrail annotate --percent-limit 5\n"
    "backtrail annotate -s parse --open\n"
    "backtrail annotate -s parse --asm",
    make_command<AnnotateCommand>};

}  // namespace bt::cli
