#include "views/web/page.h"

#include <absl/strings/escaping.h>

#include "analysis/doctor/diagnose.h"
#include "base/compression.h"
#include "base/text.h"
#include "views/web/shared_tables.h"

namespace bt::web {

extern const std::string_view kStyle;   // page/style.css
extern const std::string_view kScript;  // page/*.js

namespace {

void write_subject(const Page& page, JsonWriter& json) {
  const perfdata::Event& event = page.samples.event();
  const profile::Weight& total = page.samples.total();
  json.member("version", BACKTRAIL_VERSION).member("filters", page.filters);
  json.member("withSource", page.with_source).key("event").begin_object();
  json.member("name", event.name).member("isClock", event.attr.is_clock());
  json.member("period", total.period).member("samples", total.samples);
  json.member("hasChains", event.attr.has_call_chain()).end_object();
  json.key("inputs").begin_array();
  for (const profile::Input& input : page.samples.inputs) {
    json.begin_object().member("name", input.name).member("host", input.host);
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
