#include "views/text/report_text.h"

#include "base/parallel.h"
#include "base/text.h"
#include "views/text/figures.h"

namespace bt::text {
namespace {

using analysis::Entry;

constexpr size_t kRowsPerSlot = 2048;

std::string events_name(const profile::Profile& profile, std::span<const u32> events) {
  const perfdata::Event& leader = profile.events[events[0]];
  if (events.size() == 1) return leader.name;
  std::string members;
  for (const u32 event : events) append_item(members, profile.events[event].name);
  if (profile.events[events.back()].leader != leader.index) return members;
  return fmt::format("{} {{ {} }}", leader.group_name.empty() ? "anon group" : leader.group_name,
                     members);
}

std::vector<std::string> notes_on(const analysis::Report& report, const analysis::Table& table) {
  const profile::Profile& profile = report.vocabulary.profile;
  const analysis::ReportOptions& options = report.options;
  const perfdata::Attr& event = profile.events[table.events[0]].attr;
  const bool is_history = options.kind == analysis::ReportKind::kBranchHistory;
  const bool is_judged = options.shows_verdicts() && profile.is_modelled();
  std::vector<std::string> notes;
  if (is_judged)
    notes.emplace_back("Branches that were not taken count too, and lead to the next instruction.");
  if (is_judged || (is_history && event.is_from_trace)) notes.emplace_back(kModelledNote);
  if (!profile.efforts.empty()) notes.push_back(cycles_note(profile));
  if (event.has_software_branches() && (is_history || options.shows_verdicts()))
    notes.emplace_back(kTwiceNote);
  return notes;
}

void list_rows(const std::vector<Entry>& entries, std::vector<const Entry*>& rows) {
  for (const Entry& entry : entries) {
    rows.push_back(&entry);
    list_rows(entry.below, rows);
  }
}

// Trees are built as they are printed, on all threads.
void print_rows(const analysis::Report& report, const analysis::Table& table,
                const ReportStyle& style, const ReportColumns& columns) {
  std::vector<const Entry*> rows;
  list_rows(table.entries, rows);
  struct Slot {
    std::span<const Entry* const> rows;
    TextBuffer text;
  };
  std::vector<Slot> slots(pipeline_slots());
  std::span<const Entry* const> rest = rows;
  const auto take_rows = [&](size_t slot) {
    size_t count = 0;
    for (size_t work = 0; count < rest.size() && work < kRowsPerSlot; ++count)
      work += 1 + rest[count]->paths.size();
    slots[slot].rows = std::exchange(rest, rest.subspan(count)).first(count);
    return count > 0;
  };
  const auto render = [&](size_t slot) {
    for (const Entry* entry : slots[slot].rows) {
      columns.row(*entry).print(style.columns.colour, slots[slot].text);
      print_chains(report, table, *entry, style.chains, slots[slot].text);
    }
  };
  run_pipeline(take_rows, render, [&](size_t slot) { slots[slot].text.flush(); });
}

using Style = analysis::ChainOptions::Style;

constexpr std::string_view kMargin = "            ";
constexpr std::string_view kOpenLevel = "|          ";
constexpr std::string_view kClosedLevel = "           ";

class ChainPrinter {
 public:
  ChainPrinter(const analysis::Report& report, const ChainStyle& style, TextBuffer& out)
      : report_(report), style_(style), out_(out) {}

  void print_graph(const ChainBranch& trunk) {
    const size_t start = out_.size();
    if (trunk.omitted < trunk.nodes.size()) {
      print(margin_ + "|", Tone::kDim) << '\n';
      print(margin_ + "---", Tone::kDim);
      margin_ += "   ";
      print_nodes(trunk);
    }
    print_branches(trunk);
    if (out_.size() != start) out_ << '\n';
  }

  void print_flat(const ChainBranch& trunk) {
    for (const ChainBranch& chain : trunk.branches) {
      out_.repeat(' ', 11);
      print(chain.value, chain.tone) << '\n';
      for (const ChainNode& node : chain.nodes) {
        out_.repeat(' ', 16);
        print_node(node);
      }
      out_ << '\n';
    }
    if (!trunk.branches.empty()) out_ << '\n';
  }

  void print_folded(const ChainBranch& trunk) {
    for (const ChainBranch& chain : trunk.branches) {
      print(chain.value, chain.tone);
      std::string_view separator = " ";
      for (const ChainNode& node : chain.nodes)
        out_ << std::exchange(separator, style_.separator) << text_of(node);
      out_ << '\n';
    }
  }

 private:
  TextBuffer& print(std::string_view text, Tone tone) {
    print_in_tone(text, tone, style_.colour, out_);
    return out_;
  }

  std::string text_of(const ChainNode& node) const {
    return report_.vocabulary.text(report_.labels[node.label]);
  }

  void print_node(const ChainNode& node) {
    out_ << text_of(node);
    print(node.notes, Tone::kArrow) << '\n';
  }

  // The first line's margin has been printed.
  void print_nodes(const ChainBranch& branch) {
    if (branch.nodes.empty()) out_ << kRestOfChains << '\n';
    for (size_t i = branch.omitted; i < branch.nodes.size(); ++i) {
      if (i != branch.omitted) print(margin_, Tone::kDim);
      print_node(branch.nodes[i]);
    }
  }

  void print_branches(const ChainBranch& above) {
    for (const ChainBranch& branch : above.branches) {
      const bool is_last = &branch == &above.branches.back();
      print(margin_ + std::string(kOpenLevel), Tone::kDim) << '\n';
      print(margin_ + (is_last ? " --" : "|--"), Tone::kDim);
      print(branch.value, branch.tone);
      print("--", Tone::kDim);
      margin_ += is_last ? kClosedLevel : kOpenLevel;
      print_nodes(branch);
      print_branches(branch);
      margin_.resize(margin_.size() - kOpenLevel.size());
    }
  }

  const analysis::Report& report_;
  const ChainStyle& style_;
  TextBuffer& out_;
  std::string margin_{kMargin};
};

}  // namespace

void print_totals(const profile::Profile& profile, std::span<const u32> events,
                  const profile::Weight& total, std::span<const std::string> notes,
                  TextBuffer& out) {
  out.print("# Samples: {} of event{} '{}'\n# Event count (approx.): {}\n",
            abbreviated(total.samples), events.size() > 1 ? "s" : "",
            printable(events_name(profile, events)), total.period);
  if (const auto note = software_branches_note(profile.events[events[0]].attr); !note.empty())
    out << "# " << note << '\n';
  if (profile.events[events[0]].attr.is_exact_count())
    out << "# Every instruction in user mode was counted exactly: executions, not time.\n";
  for (const std::string& note : notes) out << "# " << note << '\n';
  out << "#\n";
}

void print_report(const analysis::Report& report, const ReportStyle& style) {
  const profile::Profile& profile = report.vocabulary.profile;
  TextBuffer out;
  if (!style.quiet) {
    for (const std::string& line : style.preamble)
      out << (line.empty() ? "#" : "# ") << printable(line) << '\n';
    u64 lost = 0;
    for (const profile::Input& input : profile.inputs) lost += input.lost_samples;
    out.print("#\n# Total Lost Samples: {}\n#\n", lost);
  }
  for (const analysis::Table& table : report.tables) {
    profile::Weight total;
    for (const profile::Weight& member : table.totals) total += member;
    if (total.samples == 0) continue;
    const ReportColumns columns(report, table, style.columns);
    if (!style.quiet) {
      print_totals(profile, table.events, total, notes_on(report, table), out);
      columns.print_headers(out);
    }
    out.flush();
    print_rows(report, table, style, columns);
    out << "\n\n";
  }
  out.flush();
}

void print_chains(const analysis::Report& report, const analysis::Table& table,
                  const analysis::Entry& entry, const ChainStyle& style, TextBuffer& out) {
  if (entry.paths.empty()) return;
  const ChainBranch trunk = outline_chains(report, table, entry, style);
  const Style shape = report.options.chains.style;
  ChainPrinter printer(report, style, out);
  if (shape == Style::kFlat)
    printer.print_flat(trunk);
  else if (shape == Style::kFolded)
    printer.print_folded(trunk);
  else
    printer.print_graph(trunk);
}

}  // namespace bt::text
