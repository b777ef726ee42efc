#include "views/text/flow_words.h"

#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"

namespace bt::text {

using namespace analysis::flow;

std::string with_commas(u64 number) {
  std::string text = std::to_string(number);
  for (size_t at = text.size(); at > 3;) text.insert(at -= 3, ",");
  return text;
}

std::string traced_time_text(u64 nanoseconds) {
  return nanoseconds ? "~" + duration_text(nanoseconds) : "-";
}

std::optional<std::string> FlowSources::text(const SourceFile& file, u32 number) {
  const source::File*& found = files_[&file];
  if (!found) order_.push_back(found = &finder_.find(*file.object, *file.entry));
  if (found->state == source::File::State::kDifferent || number - 1 >= found->text.line_count())
    return std::nullopt;
  return found->text.line(number);
}

void FlowSources::warn_of_problems(Diagnostics& diagnostics) const {
  std::vector<const source::File*> missing;
  for (const source::File* file : order_) {
    if (!file->found())
      missing.push_back(file);
    else if (const std::string problem = file->problem(); !problem.empty())
      diagnostics.warn("{}", problem);
  }
  if (missing.size() == 1) diagnostics.warn("{}", missing[0]->problem());
  if (missing.size() > 1)
    diagnostics.warn(
        "{} source files were not found, such as {}; --source and --prefix say where to look",
        missing.size(), missing.back()->recorded_path);
}

void print_line(TextBuffer& out, const Line& line) {
  (out << printable(base_name(line.file->path)) << ':').decimal(line.number);
}

void print_line(TextBuffer& out, const Line& line, FlowSources& sources) {
  print_line(out, line);
  if (const auto text = sources.text(*line.file, line.number)) out << "  " << trim(*text);
}

void print_label(TextBuffer& out, const Label& label, FlowSources& sources) {
  using enum Label::Kind;
  if (label.kind == kSourceLine) return print_line(out, label.line, sources);
  if (label.kind == kLeftOut) return void(out << "…");
  out << (label.is_call() ? "" : "-- ") << printable(*label.text);
  if (label.object) out << " [" << printable(label.object->short_name()) << ']';
  if (label.kind == kTailCall) out << " (tail call)";
  if (label.kind == kInlined) out << " (inlined)";
  if (label.kind == kInlinedAgain) out << " (inlined, continued)";
  if (label.kind == kInlinedMaybe) out << " (inlined, or code shared with it)";
  if (label.kind == kSignalHandler) out << " (signal handler)";
  if (label.start == Label::Start::kResumed) out << " (resumed)";
  if (label.line.file) print_line(out << "  ", label.line);
}

std::string HiddenCalls::text() const {
  if (!period) return fmt::format("… {} more calls", with_commas(count));
  return fmt::format("… {} more calls, which repeat the {} above", with_commas(count),
                     period == 1 ? "one" : std::to_string(period));
}

std::vector<HiddenCalls> fold_stack(std::span<const Label> calls) {
  constexpr size_t kLongestPeriod = 24;
  constexpr size_t kFewestHidden = 8;
  constexpr size_t kShownAtEachEnd = 32;
  const auto is_same = [](Label a, const Label& b) {
    a.start = b.start;
    return a == b;
  };
  std::vector<HiddenCalls> hidden;
  std::vector<size_t> shown;
  for (size_t at = 0; at < calls.size();) {
    HiddenCalls best{at, 0, 0};
    // What it repeats must stand right above it.
    const size_t above = at - (hidden.empty() ? 0 : hidden.back().first + hidden.back().count);
    for (size_t period = 1; period <= std::min(above, kLongestPeriod); ++period) {
      size_t count = 0;
      while (at + count < calls.size() && is_same(calls[at + count], calls[at + count - period]))
        ++count;
      if (count >= std::max(2 * period, kFewestHidden) && count > best.count)
        best = {at, count, period};
    }
    best.count ? hidden.push_back(best) : shown.push_back(at);
    at += std::max<size_t>(best.count, 1);
  }
  if (shown.size() < 2 * kShownAtEachEnd + kFewestHidden) return hidden;
  const size_t first = shown[kShownAtEachEnd];
  size_t end = shown[shown.size() - kShownAtEachEnd];
  for (const HiddenCalls& repeat : hidden)
    if (repeat.first > end) end = std::max(first, std::min(end, repeat.first - repeat.period));
  std::erase_if(hidden, [&](const HiddenCalls& it) { return it.first >= first && it.first < end; });
  hidden.insert(std::ranges::lower_bound(hidden, first, {}, &HiddenCalls::first),
                {first, end - first, 0});
  return hidden;
}

}  // namespace bt::text
