#include "views/web/page.h"

#include <absl/strings/escaping.h>

#include "analysis/doctor/diagnose.h"
#include "analysis/report/summary.h"
#include "base/compression.h"
#include "base/text.h"
#include "views/text/figures.h"
#include "views/web/sections.h"

namespace bt::web {

extern const std::string_view kStyle;   // page/style.css
extern const std::string_view kScript;  // page/*.js

namespace {

void write_subject(const Page& page, JsonWriter& json) {
  const perfdata::Event& event = page.samples.event();
  const profile::Weight& total = page.samples.total();
  json.member("version", BACKTRAIL_VERSION).member("filters", page.options.filters);
  json.key("event").begin_object();
  json.member("name", event.name).member("isClock", event.attr.is_clock());
  json.member("isWaiting", event.attr.is_off_cpu || event.name == "wall-time");
  json.member("isExact", text::counts_exactly(page.samples));
  json.member("period", total.period).member("samples", total.samples);
  json.member("hasChains", event.attr.has_call_chain()).end_object();
  json.key("inputs").begin_array();
  for (size_t i = 0; const profile::Input& input : page.samples.inputs) {
    json.begin_object().member("name", input.name).member("host", input.host);
    json.member("isLeftOut", page.inputs_left_out[i++]);
    json.member("system", input.system).member("processor", input.processor);
    json.member("command", input.command).member("written", input.written).end_object();
  }
  json.end_array();
}

void write_findings(const Page& page, JsonWriter& json) {
  constexpr double kLeastPercent = 0.1;
  std::vector<profile::Finding> findings = doctor::diagnose(page.samples);
  for (const Diagnostic& warning : page.warnings)
    if (warning.kind == Diagnostic::Kind::kWarning) findings.push_back({.problem = warning.text});
  json.key("findings").begin_array();
  for (const profile::Finding& finding : findings) {
    if (finding.percent < kLeastPercent && !finding.is_loss()) continue;
    json.begin_object().member("input", finding.input).member("percent", finding.percent);
    json.member("isSerious", doctor::is_serious(finding))
        .member("sentence", printable(finding.sentence()));
    json.member("cure", printable(finding.cure)).key("searched").array(finding.searched);
    json.end_object();
  }
  json.end_array();
}

void write_costly(std::string_view name, std::span<const analysis::CostlyPlace> places,
                  SharedTables& tables, JsonWriter& json) {
  json.key(name).begin_array();
  for (const auto& [place, weight, blocked_in] : places) {
    // Without a line, the cost is of a whole function or binary, and not of one address.
    const std::string whole =
        place.label.empty() ? "code without a name in " + place.object_name : place.label;
    json.begin_object().member("place", tables.place(place, SharedTables::kFewLines, whole));
    json.member("period", weight.period).member("blockedIn", blocked_in).end_object();
  }
  json.end_array();
}

void write_summary(const Page& page, SharedTables& tables, JsonWriter& json) {
  using Places = std::vector<analysis::CostlyPlace>;
  const profile::Selection chosen{.code = page.filter()};
  json.key("summary").begin_object().member("fewSamples", text::few_samples_note(page.samples));
  write_costly("lines", analysis::hottest_lines(select(page.samples, chosen)), tables, json);
  write_costly("waits",
               page.waits ? analysis::longest_waits(select(*page.waits, chosen)) : Places(), tables,
               json);
  json.member("waitingTime", page.waits ? page.waits->total().period : 0).end_object();
}

}  // namespace

void write_page(const Page& page, WholeFile& file, Progress& progress) {
  TextBuffer data;
  JsonWriter json(data);
  SharedTables tables(page.options.sources, page.options.with_source);
  write_subject(page, json.begin_object());
  write_findings(page, json);
  write_entries(page, tables, json);
  write_summary(page, tables, json);
  write_waits(page, tables, json);
  PageBranches branches;
  if (page.why_no_branches.empty()) {
    branches.sites = analysis::find_branch_sites(page.samples);
    branches.merged = merge_by_source(branches.sites, page.samples.naming, {}, progress);
  }
  write_annotations(page, branches, tables, json);
  write_branches(page, std::move(branches), tables, json, progress);
  progress.begin("Writing");
  write_walks(page, tables, json);
  write_flame(page, tables, json);
  tables.write(json);
  json.end_object();
  write_document(data.view(), file);
}

void write_document(std::string_view data, WholeFile& file) {
  // No outside text is in the markup: it is all in the data, which has only letters and digits.
  TextBuffer out;
  out << R"html(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>Backtrail</title>
<style>
)html" << kStyle
      << "</style>\n<script type=\"module\">" << kScript << "</script>\n"
      << "<body><noscript>This Backtrail report needs JavaScript.</noscript>\n"
      << R"(<script id="data" type="text/plain">)" << absl::Base64Escape(gzipped(data))
      << "</script>\n</html>\n";
  file.drain(out);
}

}  // namespace bt::web
