#include "views/script/page.h"

namespace bt::script {

void print_time(u64 time, bool nanoseconds, TextBuffer& out) {
  out.decimal(time / kNanosecondsPerSecond, 5) << '.';
  if (nanoseconds)
    out.decimal(time % kNanosecondsPerSecond, 9, '0');
  else
    out.decimal(time % kNanosecondsPerSecond / 1000, 6, '0');
}

void PageWriter::write(Page& page) {
  if (page.gaps.empty()) return page.text.flush();
  size_t written = 0;
  for (const Page::Gap& gap : page.gaps) {
    filled_ << page.text.view().substr(written, gap.position - written);
    written = gap.position;
    fill(gap);
  }
  (filled_ << page.text.view().substr(written)).flush();
  page.text.truncate(0);
  page.gaps.clear();
}

void PageWriter::fill(const Page::Gap& gap) {
  if (gap.kind == Page::Gap::Kind::kPadding) {
    widest_ = std::max(widest_, gap.value);
    filled_.repeat(' ', widest_ - gap.value);
    return;
  }
  // The recorder's own records have no time.
  const u64 base = std::min(base_time_.value_or(gap.value), gap.value);
  print_time(gap.value - base, options_.nanoseconds, filled_);
  if (gap.value && (!base_time_ || options_.clock == ScriptOptions::Clock::kSincePrevious))
    base_time_ = gap.value;
}

}  // namespace bt::script
