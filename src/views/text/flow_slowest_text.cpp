#include "base/text.h"
#include "views/text/aligned_table.h"
#include "views/text/flow_text.h"
#include "views/text/flow_words.h"

namespace bt::text {
namespace {

using namespace analysis::flow;

class SlowestPrinter {
 public:
  SlowestPrinter(const SlowestCalls& calls, FlowSources& sources, TextBuffer& out)
      : calls_(calls), sources_(sources), out_(out) {}

  void print_distribution() {
    out_.print("# {} call{} of {}\n", with_commas(calls_.whole_calls()),
               calls_.whole_calls() == 1 ? "" : "s", printable(*calls_.typical().label.text));
    if (const u64 partial = calls_.partial_calls())
      out_.print("# Left out: {} that the trace holds only in part, or that changed stacks.\n",
                 with_commas(partial));
    if (calls_.has_times()) out_ << "# " << kTracedTimesNote << '\n';
    out_ << "#\n";
    AlignedTable table({{"Per call", false}, {"Median"}, {"99th percentile"}, {"Maximum"}});
    const auto add = [&](std::string name, const SlowestCalls::Distribution& of,
                         std::string (*text)(u64)) {
      table.add_row({std::move(name), text(of.median), text(of.percentile_99), text(of.maximum)});
    };
    add("Instructions", calls_.instructions(), with_commas);
    if (calls_.has_times()) add("In system calls", calls_.in_kernel(), traced_time_text);
    table.print(true, out_);
    print_identity(out_ << "\nThe typical call is the median one: ", calls_.typical());
  }

  void print_call(size_t rank, const SlowestCalls::Call& call) {
    out_.print("\n{}. {} instructions", rank, with_commas(call.cost.instructions));
    if (call.cost.in_kernel)
      out_.print(" and {} in system calls", traced_time_text(call.cost.in_kernel));
    print_identity(out_ << ": ", call);
    if (calls_.amount(call.cost) <= calls_.amount(calls_.typical().cost)) {
      out_ << "   It costs no more than the typical call.\n";
      return;
    }
    if (!call.paths.empty()) print_header("Calls that cost more");
    for (const SlowestCalls::Path& path : call.paths) {
      print_figures(path.here.cost, path.typical.cost, path.typical.calls);
      print_label(out_.repeat(' ', 2 * path.depth), path.label, sources_);
      if (path.here.calls > 1) out_ << "  × " << with_commas(path.here.calls);
      if (path.typical.calls && path.typical.calls != path.here.calls)
        out_ << " (typically " << with_commas(path.typical.calls) << ')';
      out_ << '\n';
    }
    print_origins(call);
    if (!call.spots.empty()) print_header("Lines that cost more, by themselves");
    for (const SlowestCalls::Spot& spot : call.spots) {
      print_figures(spot.here, spot.typical, spot.typical.instructions);
      out_ << printable(*spot.function);
      if (spot.line.file) print_line(out_ << "  ", spot.line, sources_);
      out_ << '\n';
    }
  }

 private:
  static constexpr int kWidth = 14;

  void print_identity(TextBuffer& out, const SlowestCalls::Call& call) {
    out << "call " << with_commas(call.number);
    if (calls_.threads().size() > 1) out.print(" of thread {}", calls_.threads()[call.thread].tid);
    if (call.label.line.file) print_line(out << ", from ", call.label.line);
    out << '\n';
  }

  void print_header(std::string_view title) {
    (out_ << '\n').padded("This call", kWidth).padded("Typical", kWidth) << "  " << title << '\n';
  }

  void print_figures(const Cost& here, const Cost& typical, bool typical_ran) {
    const auto text =
        calls_.measure() == SlowestCalls::Measure::kInstructions ? with_commas : traced_time_text;
    out_.padded(text(calls_.amount(here)), kWidth);
    out_.padded(typical_ran ? text(calls_.amount(typical)) : "never", kWidth) << "  ";
  }

  // The outermost calls that the typical one did not make.
  void print_origins(const SlowestCalls::Call& call) {
    size_t inside = SIZE_MAX;
    for (const SlowestCalls::Path& path : call.paths) {
      if (path.depth > inside) continue;
      inside = path.typical.calls ? SIZE_MAX : path.depth;
      if (path.typical.calls || !path.label.line.file) continue;
      out_ << "\n   It leaves the typical path to call " << printable(*path.label.text) << " at ";
      print_line(out_, path.label.line, sources_);
      out_ << '\n';
    }
  }

  const SlowestCalls& calls_;
  FlowSources& sources_;
  TextBuffer& out_;
};

}  // namespace

void print_slowest_calls(const SlowestCalls& calls, const source::Search& search,
                         Diagnostics& diagnostics) {
  TextBuffer out;
  FlowSources sources(search);
  SlowestPrinter printer(calls, sources, out);
  printer.print_distribution();
  for (size_t rank = 0; const SlowestCalls::Call& call : calls.costliest()) {
    printer.print_call(++rank, call);
    out.flush_if_large();
  }
  out.flush();
  sources.warn_of_problems(diagnostics);
}

}  // namespace bt::text
