#include "output/report_text.h"

#include "base/parallel.h"
#include "base/text.h"
#include "output/figures.h"

namespace bt::output {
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

}  // namespace

void print_totals(const profile::Profile& profile, std::span<const u32> events,
                  const profile::Weight& total, TextBuffer& out) {
  out.print("# Samples: {} of event{} '{}'\n# Event count (approx.): {}\n",
            abbreviated(total.samples), events.size() > 1 ? "s" : "",
            printable(events_name(profile, events)), total.period);
  if (const auto note = software_branches_note(profile.events[events[0]].attr); !note.empty())
    out << "# " << note << '\n';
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
      print_totals(profile, table.events, total, out);
      columns.print_headers(out);
    }
    out.flush();
    print_rows(report, table, style, columns);
    out << "\n\n";
  }
  out.flush();
}

}  // namespace bt::output
