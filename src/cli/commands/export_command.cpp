#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/merged_input.h"
#include "cli/source_options.h"
#include "cli/warnings.h"
#include "doctor/diagnose.h"
#include "export/formats.h"
#include "export/trace_events.h"
#include "web/page.h"

namespace bt::cli {
namespace {

enum class Format : u8 { kHtml, kFolded, kSvg, kPprof, kFirefox, kTrace, kBolt, kProfgen, kJsonl };
using enum Format;
using TraceView = profile::TraceChoice::View;

struct FormatInfo {
  Format format;
  std::string_view name;
  std::string_view ending;  // of a file name that implies it
  bool suits_a_terminal = false;
};

constexpr FormatInfo kFormats[] = {{kHtml, "html", ".html"},
                                   {kFolded, "folded", ".folded", true},
                                   {kSvg, "svg", ".svg"},
                                   {kPprof, "pprof", ".pb.gz"},
                                   {kFirefox, "firefox"},
                                   {kTrace, "trace"},
                                   {kBolt, "bolt", "", true},
                                   {kProfgen, "llvm-profgen", "", true},
                                   {kJsonl, "jsonl", ".jsonl", true}};

std::string format_names() {
  std::string names;
  for (const FormatInfo& info : kFormats) append_item(names, info.name);
  return names;
}

class ExportCommand final : public Command {
 public:
  void declare(OptionTable& options) override {
    options.value(0, "format", "FORMAT", "One of " + format_names(), [this](std::string_view name) {
      format_ = std::ranges::find(kFormats, name, &FormatInfo::name);
      if (format_ == std::end(kFormats)) fail("'{}' is not one of {}", name, format_names());
    });
    options.text('o', "output", "FILE", "Write this file (default: standard output)", output_);
    options.value('i', "input", "FILE", "A recording; give several to merge them",
                  [this](std::string_view path) { paths_.emplace_back(path); });
    options.text('x', "binary", "FILE", "bolt, llvm-profgen: the binary to optimize", binary_);
    options.flag(0, "branches", "jsonl: a row for each edge, not for each stack", branches_);
    options.text(0, "label", "TEXT", "jsonl: put this in the column `label` of each row", label_);
    options.flag(0, "lines", "folded, svg: tell the lines of a function apart", lines_);
    // It has no opposite, since --source names a directory.
    options.add({0, "no-source", Option::Kind::kFlag, "", "html: leave the text of sources out",
                 [this](std::string_view) { with_source_ = false; }});
    options.text(0, "from", "FUNCTION", "trace: only the calls of FUNCTION", calls_.code.from);
    options.value(0, "depth", "N", "trace: only N levels of calls", [this](std::string_view text) {
      calls_.depth = to_count(text, 1, analysis::flow::kDeepestCut);
    });
    sources_.declare(options);
    reader_.declare(options);
  }

  int run(Arguments operands) override {
    paths_.insert(paths_.end(), operands.begin(), operands.end());
    if (paths_.empty()) paths_.push_back(reader_.input.chosen_path());
    choose_format();
    check_options();
    refuse_to_overwrite(output_, paths_);
    refuse_to_overwrite(output_, {&binary_, 1});
    WholeFile file(output_);
    if (file.is_terminal() && !format_->suits_a_terminal)
      fail("--format {} is not for a terminal; name a file with -o", format_->name);
    with_threads(reader_.input.threads,
                 [&] { is_one_of({kTrace}) ? write_calls(file) : read_and_write(file); });
    return 0;
  }

 private:
  bool is_one_of(std::initializer_list<Format> formats) const {
    return std::ranges::count(formats, format_->format);
  }

  void choose_format() {
    for (const FormatInfo& info : kFormats)
      if (!format_ && !info.ending.empty() && output_.ends_with(info.ending)) format_ = &info;
    if (!format_) fail("--format is missing; use one of {}", format_names());
  }

  void check_options() const {
    const auto allow = [&](bool given, std::string_view option, std::initializer_list<Format> in) {
      if (given && !is_one_of(in)) fail("{} does not apply to --format {}", option, format_->name);
    };
    allow(!binary_.empty(), "-x", {kBolt, kProfgen});
    allow(branches_, "--branches", {kJsonl});
    allow(!label_.empty(), "--label", {kJsonl});
    allow(lines_, "--lines", {kFolded, kSvg});
    allow(!with_source_, "--no-source", {kHtml});
    allow(!sources_.search("").directories.empty(), "--source", {kHtml});
    allow(!sources_.search("").prefixes.empty(), "--prefix", {kHtml});
    allow(!calls_.code.from.empty(), "--from", {kTrace});
    allow(calls_.depth != analysis::flow::kAnyDepth, "--depth", {kTrace});
    if (is_one_of({kTrace}) && (paths_.size() > 1 || reader_.chooses_more_than_threads()))
      fail("--format trace takes one recording, and only --from, --depth and --tid choose from it");
    if (binary_.empty() && is_one_of({kBolt, kProfgen}))
      fail("--format {} needs -x BINARY, the binary to optimize", format_->name);
    if (output_.empty()) fail("-o needs a file name");
  }

  Reading plan() const {
    Reading reading;
    profile::CollectOptions& collect = reading.collect;
    const bool is_for_compiler = is_one_of({kBolt, kProfgen});
    reading.needs_branches = is_for_compiler || branches_;
    if (reading.needs_branches) reading.of_trace = TraceView::kBranches;
    collect.branch_histories = is_one_of({kHtml});
    if (reading.needs_branches || collect.branch_histories) reading.keep_branches();
    collect.transfer_cycles = collect.transfers && !is_for_compiler;
    collect.call_chains = !reading.needs_branches;
    collect.comm = !reading.needs_branches;
    reading.symbolize.inlines = !is_for_compiler;
    reading.symbolize.lines = is_one_of({kFolded, kSvg}) ? lines_ : !is_for_compiler;
    if (is_one_of({kJsonl})) reading.apart = merge::MergeOptions::Apart::kHosts;
    if (is_one_of({kFirefox})) {
      reading.apart = merge::MergeOptions::Apart::kInputs;
      collect.pid = collect.tid = true;
      collect.time_quantum = 1;
    }
    return reading;
  }

  std::unique_ptr<symbols::ElfFile> open_binary() const {
    if (binary_.empty()) return nullptr;
    if (!open_regular_file(binary_)) fail_errno(binary_);
    auto binary = symbols::ElfFile::open(binary_);
    if (!binary || !binary->has_code()) fail("-x: {} is not an ELF file with code", binary_);
    return binary;
  }

  void note_losses(const profile::Recording& recording) {
    warn_of_losses(recording);
    for (doctor::Finding& loss : doctor::check_losses(recording))
      losses_.push_back(
          {paths_.size() > 1 ? printable(recording.reader().name()) : "", std::move(loss)});
  }

  void read_and_write(WholeFile& file) {
    Progress progress;
    const std::unique_ptr<symbols::ElfFile> binary = open_binary();
    Reading reading = plan();
    reading.inspect = [this](const profile::Recording& recording) { note_losses(recording); };
    merge::MergedProfile merged = reader_.read(paths_, reading, progress);
    const bool holds_all_events = is_one_of({kPprof, kJsonl, kBolt, kProfgen});
    const merge::Narrowed chosen = holds_all_events && reader_.event.empty()
                                       ? merge::Narrowed{&merged}
                                       : reader_.keep_one_event(merged);
    if (!is_one_of({kHtml}) && !branches_) merge::keep_code(merged.profile, reader_.filters.code);
    const bool is_empty =
        binary || branches_ ? merged.profile.transfers.empty() : merged.profile.stacks.empty();
    if (is_empty) {
      const auto what = fmt::format("there are no {} to export from {}",
                                    binary || branches_ ? "branches" : "samples",
                                    paths_.size() == 1 ? merged.inputs[0].name : "the recordings");
      // An idle host's share of a table is no rows.
      if (!is_one_of({kFolded, kJsonl})) throw Error(what);
      warn("{}", what);
    }
    if (file.is_terminal()) progress.finish();
    progress.begin("Writing");
    write(chosen, binary.get(), file, progress);
    file.commit();
    progress.finish();
    if (!binary) warn_of_unknowns(merged.profile);
  }

  void write_calls(WholeFile& file) {
    Progress progress;
    profile::Recording recording(paths_[0], reader_.input.search, {TraceView::kPath});
    trace::Trace* trace = recording.read_trace(progress);
    if (!trace)
      fail("{} has no trace; record one with `backtrail record -e branches:u -c 1 -d`",
           recording.reader().name());
    const analysis::flow::Flow flow(*trace, calls_, reader_.filters.without_times(), diagnostics,
                                    progress);
    if (flow.is_empty()) fail("there are no calls to export from {}", recording.reader().name());
    progress.begin("Writing");
    exports::write_trace_events(flow, file, diagnostics);
    file.commit();
    progress.finish();
    warn_of_losses(recording);
  }

  void write_page(const merge::Narrowed& chosen, WholeFile& file, Progress& progress) const {
    web::Page page{.samples = chosen,
                   .filter = reader_.filters.code,
                   .naming = reader_.naming(),
                   .sources = sources_.search(reader_.input.search.symfs),
                   .with_source = with_source_,
                   .filters = reader_.filters_in_words(),
                   .losses = losses_};
    if (chosen.has_branches()) page.branches = page.histories = chosen;
    auto edges = reader_.read_trace_again(paths_, *chosen.merged, TraceView::kBranches, progress);
    std::optional<merge::MergedProfile> histories;
    if (edges) {
      histories = reader_.read_trace_again(paths_, *chosen.merged, TraceView::kHistories, progress);
      page.branches = narrowed_to_trace(*edges);
      page.histories = narrowed_to_trace(*histories);
    }
    web::write_page(page, file, progress);
  }

  void write(const merge::Narrowed& chosen, const symbols::ElfFile* binary, WholeFile& file,
             Progress& progress) const {
    merge::MergedProfile& merged = *chosen.merged;
    const u32 event = chosen.event;
    const flame::FlameOptions names{lines_, reader_.input.full_paths};
    switch (format_->format) {
      case kHtml:
        return write_page(chosen, file, progress);
      case kFolded:
        return exports::write_folded(merged, names, file);
      case kSvg:
        return exports::write_flame_graph(merged, event, names, file);
      case kPprof:
        return exports::write_pprof(merged, file);
      case kFirefox:
        return exports::write_firefox(merged, event, file);
      case kBolt:
        return exports::write_bolt(merged, *binary, file);
      case kProfgen:
        return exports::write_llvm_profgen(merged, *binary, file);
      case kJsonl:
        if (!branches_) return exports::write_stack_rows(merged, label_, file);
        return exports::write_branch_rows(merged, reader_.filters.code, reader_.naming(), label_,
                                          file);
      case kTrace:  // it is no profile
        return;
    }
  }

  MergedInput reader_;
  SourceOptions sources_;
  analysis::flow::Options calls_;
  const FormatInfo* format_ = nullptr;
  std::vector<std::string> paths_;
  std::string output_ = "-";
  std::string binary_;
  std::string label_;
  std::vector<web::Finding> losses_;
  bool branches_ = false;
  bool lines_ = false;
  bool with_source_ = true;
};

}  // namespace

extern const CommandInfo kExportCommand = {
    "export", "Write a web report, or a profile for another tool", "[RECORDING...]",
    "backtrail export -o report.html\n"
    "backtrail export --format pprof -o cpu.pb.gz host1.data host2.data\n"
    "backtrail export --format bolt -x ./program -o program.pa",
    make_command<ExportCommand>};

}  // namespace bt::cli
