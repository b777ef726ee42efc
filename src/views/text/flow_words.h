#pragma once

#include "analysis/flow/call_sink.h"
#include "base/text_buffer.h"
#include "binary/source/finder.h"

// What the views of `flow` have in common.
namespace bt::text {

// Deeper calls start again at the left, after the number of levels left out.
inline constexpr size_t kWidestIndentation = 40;
inline constexpr std::string_view kTracedTimesNote =
    "~ marks a time of the traced run, which is longer than it would be untraced.";

std::string with_commas(u64 number);
// "~12.5 us"; "-" for none.
std::string traced_time_text(u64 nanoseconds);

class FlowSources {
 public:
  explicit FlowSources(const source::Search& search) : finder_(search) {}

  // Empty if the line is not there, or is known to be another than was compiled.
  std::optional<std::string> text(const analysis::flow::SourceFile& file, u32 number);
  void warn_of_problems(Diagnostics& diagnostics) const;

 private:
  source::Finder finder_;
  absl::flat_hash_map<const analysis::flow::SourceFile*, const source::File*> files_;
  std::vector<const source::File*> order_;
};

void print_line(TextBuffer& out, const analysis::flow::Line& line);
// With its text, if that is at hand.
void print_line(TextBuffer& out, const analysis::flow::Line& line, FlowSources& sources);
void print_label(TextBuffer& out, const analysis::flow::Label& label, FlowSources& sources);

// Calls of a deep stack that are not printed.
struct HiddenCalls {
  size_t first;
  size_t count;
  size_t period;  // if they only repeat so many calls before them; else 0

  std::string text() const;
};
// In order. What is left of the stack fits on a screen.
std::vector<HiddenCalls> fold_stack(std::span<const analysis::flow::Label> calls);

}  // namespace bt::text
