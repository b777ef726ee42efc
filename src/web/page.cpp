#include "web/page.h"

#include <absl/strings/escaping.h>

#include "base/gzip.h"
#include "base/text.h"
#include "doctor/diagnose.h"
#include "web/sections.h"

namespace bt::web {

extern const std::string_view kStyle;   // page/style.css
extern const std::string_view kScript;  // page/*.js

namespace {

void write_subject(const Page& page, JsonWriter& json) {
  const merge::MergedProfile& merged = *page.samples.merged;
  const merge::Event& event = merged.events[page.samples.event];
  const profile::Weight& total = merged.profile.totals[page.samples.event];
  json.member("version", BACKTRAIL_VERSION).member("filters", page.filters);
  json.member("withSource", page.with_source).key("event").begin_object();
  json.member("name", event.name).member("isClock", event.is_clock());
  json.member("period", total.period).member("samples", total.samples);
  json.member("hasChains", page.samples.has_call_chains()).end_object();
  json.key("inputs").begin_array();
  for (const merge::Input& input : merged.inputs) {
    json.begin_object().member("name", input.name).member("host", input.host);
    json.member("system", input.system).member("processor", input.processor);
    json.member("command", input.command).member("written", input.written).end_object();
  }
  json.end_array();
}

void write_findings(const Page& page, JsonWriter& json) {
  constexpr double kLeastPercent = 0.1;
  std::vector<Finding> findings = page.losses;
  for (doctor::Finding& finding : doctor::diagnose(page.samples.merged->profile))
    if (!finding.is_loss()) findings.push_back({"", std::move(finding)});
  std::ranges::stable_sort(findings, {}, [](const Finding& each) {
    return std::pair(each.finding.is_minor, -each.finding.percent);
  });
  json.key("findings").begin_array();
  for (const auto& [input, finding] : findings) {
    if (finding.percent < kLeastPercent && !finding.is_loss()) continue;
    json.begin_object().member("input", input).member("percent", finding.percent);
    json.member("isMinor", finding.is_minor).member("sentence", printable(finding.sentence()));
    json.member("cure", printable(finding.cure)).key("searched").array(finding.searched);
    json.end_object();
  }
  json.end_array();
}

}  // namespace

void write_page(const Page& page, WholeFile& file, Progress& progress) {
  TextBuffer data;
  JsonWriter json(data);
  SharedTables tables(page.sources, page.with_source);
  write_subject(page, json.begin_object());
  write_findings(page, json);
  write_entries(page, tables, json);
  write_annotations(page, tables, json);
  write_branches(page, tables, json, progress);
  write_walks(page, tables, json);
  // The tables filter for themselves, as they also count the samples that fell in callees.
  merge::keep_code(page.samples.merged->profile, page.filter);
  write_flame(page, tables, json);
  tables.write(json);
  json.end_object();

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
      << R"(<script id="data" type="text/plain">)" << absl::Base64Escape(gzipped(data.view()))
      << "</script>\n</html>\n";
  file.drain(out);
}

}  // namespace bt::web
