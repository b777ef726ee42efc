#include "views/text/findings_text.h"

#include "base/json_writer.h"
#include "base/text.h"

namespace bt::text {
namespace {

using profile::Finding;

constexpr double kSmallPercent = 0.1;
constexpr size_t kWidth = 100;
constexpr size_t kIndent = 11;

std::string sentence_of(const Finding& finding) {
  return (finding.input.empty() ? "" : finding.input + ": ") + finding.sentence();
}

// Paths and options stay whole, so that they can be copied.
void print_wrapped(std::string_view label, const std::string& raw, size_t indent, TextBuffer& out) {
  out.padded(label, -static_cast<int>(indent));
  size_t column = indent;
  const std::string text = printable(raw);
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view word = take_word(rest);
    if (column > indent && column + 1 + word.size() > kWidth) {
      (out << '\n').repeat(' ', column = indent);
    } else if (column > indent) {
      out << ' ';
      ++column;
    }
    out << word;
    column += word.size();
  }
  out << '\n';
}

}  // namespace

void print_text(const Diagnosis& diagnosis, bool all, TextBuffer& out) {
  const auto is_shown = [&](const Finding& finding) {
    return all || finding.percent >= kSmallPercent || finding.kind == Finding::Kind::kDamaged ||
           finding.kind == Finding::Kind::kLeftOut;
  };
  const size_t count = diagnosis.findings.size();
  out.print("{}: {}, {}\n", printable(diagnosis.recording), counted(diagnosis.samples, "sample"),
            count ? counted(count, "finding") : "nothing wrong");
  size_t number = 0;
  for (const Finding& finding : diagnosis.findings) {
    if (!is_shown(finding)) continue;
    out << '\n';
    ++number;
    print_wrapped(fmt::format("{}.", number),
                  (finding.is_minor ? "(minor) " : "") + sentence_of(finding), number < 10 ? 3 : 4,
                  out);
    print_wrapped("   Cure:", finding.cure, kIndent, out);
    for (const std::string& place : finding.searched)
      out.padded(&place == finding.searched.data() ? "   Tried:" : "", -static_cast<int>(kIndent))
          << printable(place) << '\n';
  }
  if (number < count)
    out.print("\n--all also shows {} under 0.1% of the samples.\n",
              counted(count - number, "finding"));
}

void print_json(const Diagnosis& diagnosis, TextBuffer& out) {
  JsonWriter json(out);
  json.begin_object().member("recording", diagnosis.recording).member("samples", diagnosis.samples);
  json.key("findings").begin_array();
  for (const Finding& finding : diagnosis.findings) {
    json.begin_object().member("kind", finding.kind_name()).member("samples", finding.samples);
    json.member("percent", finding.percent).member("minor", finding.is_minor).key("object");
    finding.object.empty() ? json.null() : json.value(finding.object);
    json.member("problem", sentence_of(finding)).member("cure", finding.cure);
    json.key("searched").array(finding.searched).end_object();
  }
  json.end_array().end_object();
}

}  // namespace bt::text
