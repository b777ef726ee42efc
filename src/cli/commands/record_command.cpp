#include <unistd.h>

#include <bit>
#include <climits>
#include <filesystem>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/commands/record_options.h"
#include "cli/input_options.h"
#include "cli/target_options.h"
#include "cli/trace_options.h"
#include "record/recorder.h"
#include "record/session/target/procfs.h"
#include "record/software.h"

namespace bt::cli {
namespace {

using record::BranchSource;
using record::CallGraph;

constexpr u64 kLargestBuffer = u64{1} << 32;

// A number of pages, or a size that ends in B, K, M or G. Rounded up to a power of two.
size_t to_pages(std::string_view text) {
  const u64 page_size = sysconf(_SC_PAGESIZE);
  const size_t unit = text.empty() ? text.npos : std::string_view("BKMG").find(text.back());
  const u64 scale = unit == text.npos ? page_size : u64{1} << 10 * unit;
  const u64 count = to_count(text.substr(0, text.size() - (unit != text.npos)), 1);
  if (count > kLargestBuffer / scale)
    fail("{}{} is above {}G", text, unit == text.npos ? " pages" : "", kLargestBuffer >> 30);
  return std::bit_ceil((count * scale + page_size - 1) / page_size);
}

class RecordCommand : public Command {
 public:
  void declare(OptionTable& table) override {
    table.stop_at_first_operand();
    declare_sampling(table);
    declare_branches(table);
    declare_target(table, options_.target);
    declare_users(table);
    declare_output(table);
    declare_sample_content(table, options_);
    declare_record_timing(table, options_);
    declare_perf_tuning(table);
    table.unsupported(
        "I:intr-regs n:no-samples r:realtime S:snapshot s:stat all-cgroups aux-sample "
        "code-page-size data-mmap data-page-size debuginfod dry-run kcore latency namespaces "
        "per-thread phys-data running-time sample-identifier sample-mem-info setup-filter "
        "strict-freq switch-output-event transaction vmlinux");
  }

  int run(Arguments operands) override {
    record::TargetOptions& target = options_.target;
    if (!user_.empty()) {
      if (target.attaches()) fail("give -u, or -p and -t, not both");
      target.processes = record::processes_of_user(user_);
      target.is_of_user = true;
      target.all_cpus = false;
    }
    if (!options_.cgroups.empty()) {
      if (target.attaches()) fail("-G watches whole CPUs, so it cannot go with -p, -t or -u");
      target.all_cpus = true;
    }
    if (options_.sampling.off_cpu) {
      if (options_.events.empty()) options_.events.emplace_back("cpu-clock");
      want_call_chains();
    }
    settle_target(operands, target);
    Diagnostics at_once(&Diagnostic::print);
    options_.output.diagnostics = &at_once;
    const int status = record::record(options_);
    if (options_.twice && !options_.output.is_standard_output() &&
        std::filesystem::is_regular_file(options_.output.path))
      warn_of_unlike_runs();
    return status;
  }

 private:
  // Only the trace tells what the second run did, so the recording is read as any view would.
  void warn_of_unlike_runs() {
    InputOptions input;
    input.request.paths = {options_.output.path};
    Diagnostics all;
    Progress progress;
    with_threads(input.threads,
                 [&] { load(input.chosen(), profile::need::kEfforts, all, progress); });
    progress.finish();
    for (const Diagnostic& diagnostic : all.all())
      if (diagnostic.kind == Diagnostic::Kind::kWarning) diagnostics.warn("{}", diagnostic.text);
  }

  void want_call_chains() {
    if (options_.sampling.call_graph == CallGraph::kNone)
      options_.sampling.call_graph = record::default_call_graph();
  }

  void declare_sampling(OptionTable& table) {
    record::SamplingOptions& sampling = options_.sampling;
    table.value('e', "event", "EVENTS",
                "What to sample: names, rNNNN, PMU/TERMS/, tracepoints or {GROUPS}, each with the "
                "modifiers u, k, p or S "
                "(default: cycles, or cpu-clock without a PMU)",
                [&](std::string_view text) { options_.events.emplace_back(text); });
    table.value('F', "freq", "HZ",
                "Samples per second, or max (default: 4000; 1000 for software branch stacks)",
                [&](std::string_view text) {
                  sampling.frequency =
                      text == "max" ? record::highest_frequency() : to_count(text, 1);
                });
    table.value('c', "count", "N", "Take a sample every N events; a clock counts nanoseconds",
                [&](std::string_view text) { sampling.period = to_count(text, 1, LLONG_MAX); });
    table.flag('d', "data", "Record data addresses", sampling.data_addresses);
    table.flag(0, "sample-cpu", "Record each sample's CPU", sampling.cpu);
    table.value('k', "clockid", "CLOCK",
                "Take times from mono, raw, real, boot or tai; a jitdump needs mono",
                [&](std::string_view text) { sampling.clock = record::parse_clock(text); });
    table.toggle('g', "", "Record call chains, by unwinding unless --call-graph says otherwise",
                 [&](bool) { want_call_chains(); });
    table.value(
        0, "call-graph", "METHOD",
        "Record call chains by unwind[,SIZE], while recording; by fp; by dwarf[,SIZE], which "
        "keeps SIZE bytes of stack in the file (default: 8192); or by lbr",
        [&](std::string_view text) { record::parse_call_graph(text, sampling); });
    table.flag(0, "off-cpu", "Also record where threads wait, and for how long", sampling.off_cpu);
    table.value('m', "mmap-pages", "N", "Each CPU's buffer, in pages or as a size such as 8M",
                [&](std::string_view text) { options_.ring_pages = to_pages(text); });
  }

  void declare_branches(OptionTable& table) {
    u64& filter = options_.sampling.branch_filter;
    table.toggle('b', "branch-any", "Record the last taken branches with each sample",
                 [&](bool on) { filter = on ? perfdata::branch_filter::kAny : 0; });
    table.value('j', "branch-filter", "FILTER",
                "As -b, for some of any, any_call, any_ret, call, ind_call, ind_jmp, cond; at the "
                "levels u, k; with save_type",
                [&](std::string_view text) { filter = record::parse_branch_filter(text); });
    table.value(0, "branch-source", "SOURCE",
                "hardware or software (default: hardware if possible)", [&](std::string_view text) {
                  if (text != "hardware" && text != "software")
                    fail("'{}' is not hardware or software", text);
                  options_.branch_source =
                      text == "hardware" ? BranchSource::kHardware : BranchSource::kSoftware;
                });
    table.value(0, "branch-depth", "N", "Branches in a software branch stack (default: 32)",
                [&](std::string_view text) {
                  options_.branch_depth = to_count(text, 1, record::kDeepestBranchStack);
                });
    table.flag(0, "check-branches", "Check each software branch stack by single-stepping; slow",
               options_.check_branches);
    table.flag(
        0, "twice",
        "Run the command a second time, traced, for predictions and cycles without branch hardware",
        options_.twice);
    table.flag(0, "exact",
               "With -e instructions: count each in software, even where there is a PMU",
               options_.exact);
    table.toggle(0, "trace", "Record every branch: short for -e branches:u -c 1 -d", [&](bool on) {
      if (!on) return;
      options_.events.emplace_back("branches:u");
      options_.sampling.period = 1;
      options_.sampling.data_addresses = true;
    });
    declare_flight_recorder(table, options_);
    table.text(0, "from", "FUNCTION", "Of a trace, keep what happens inside calls of FUNCTION",
               options_.trace_from);
  }

  void declare_users(OptionTable& table) {
    table.text('u', "uid", "USER", "Record the running processes of a user", user_);
    table.value('G', "cgroup", "NAMES", "Record in a cgroup: one for all events, or one for each",
                [&](std::string_view text) {
                  for (size_t at = 0, end = 0; at <= text.size(); at = end + 1) {
                    end = std::min(text.find(',', at), text.size());
                    options_.cgroups.emplace_back(text.substr(at, end - at));
                  }
                });
  }

  void declare_output(OptionTable& table) {
    record::OutputOptions& output = options_.output;
    table.text('o', "output", "FILE", "Where to write; - is standard output (default: perf.data)",
               output.path);
    table.add({'z', "compression-level", Option::Kind::kAttachedValue, "N",
               "Compress with zstd, at a level from 1 (the default) to 22",
               [&](std::string_view text) {
                 output.compression_level = text.empty() ? 1 : to_count(text, 0, 22);
               }});
    table.toggle('B', "no-buildid", "Neither list nor cache the binaries that were hit",
                 [&](bool on) { output.collect_build_ids = !on; });
    table.toggle('N', "no-buildid-cache", "Do not copy binaries into the build-id cache",
                 [&](bool on) { output.fill_build_id_cache = !on; });
    table.flag(0, "buildid-all", "List and cache binaries without samples too",
               output.all_build_ids);
    table.toggle(0, "buildid-mmap", "Put the build id into each mapping's record (the default)",
                 [&](bool on) { options_.sampling.build_ids_in_mappings = on; });
    table.flag('q', "quiet", "Print only errors and losses", output.quiet);
    table.flag('v', "verbose", "Print the attributes of each event opened", options_.verbose);
  }

  record::RecordOptions options_;
  std::string user_;
};

}  // namespace

extern const CommandInfo kRecordCommand = {
    "record", "Run a command, or watch a running one, and record its profile", "[COMMAND...]",
    "backtrail record -g ./program\n"
    "backtrail record -g -b --twice ./program\n"
    "backtrail record --off-cpu -p 1234 sleep 10",
    make_command<RecordCommand>};

}  // namespace bt::cli
