#include "views/text/listing_text.h"

#include "base/text.h"
#include "views/text/figures.h"

namespace bt::text {

using analysis::LineNumbering;

void print_listing(const analysis::Listing& listing, const ListingStyle& style, TextBuffer& out) {
  constexpr size_t kListedNumberWidth = 7;
  const bool is_function = !listing.function.empty();
  const LineNumbering numbering =
      style.numbering.value_or(is_function ? LineNumbering::kRelative : LineNumbering::kAbsolute);
  const auto relative = [&](const analysis::ListedLine& line) {
    if (is_function) return std::to_string(line.number - listing.first_line);
    if (!line.owner.empty())
      return fmt::format("{}:{}", style.appearance.name(line.owner), line.offset);
    return numbering == LineNumbering::kBoth ? "" : file_and_line(listing.file, line.number);
  };
  size_t relative_width = kListedNumberWidth;
  for (const analysis::ListedLine& line : listing.lines)
    if (line.has_code) relative_width = std::max(relative_width, relative(line).size());

  const source::File& file = *listing.file;
  const bool counts_from_function = is_function && numbering == LineNumbering::kRelative;
  StyledLine(
      fmt::format("<{}{}{}:{}>", style.appearance.name(listing.function), is_function ? "@" : "",
                  printable(file.found() ? file.path : file.recorded_path),
                  listing.lines[0].number - (counts_from_function ? listing.first_line : 0)),
      Tone::kTitle)
      .print(style.appearance.colour, out);

  for (const analysis::ListedLine& line : listing.lines) {
    StyledLine row;
    if (style.total_period) {
      const double percent = percent_of(line.cost.period, *style.total_period);
      row.add(fmt::format("{:>8}", line.cost.samples ? fmt::format("{:.2f}%", percent) : ""),
              tone_of_percent(percent));
    }
    if (numbering != LineNumbering::kAbsolute)
      row.add(fmt::format("{:>{}}", line.has_code ? relative(line) : "", relative_width));
    if (numbering != LineNumbering::kRelative)
      row.add(fmt::format("{:>{}}", line.has_code ? std::to_string(line.number) : "",
                          kListedNumberWidth));
    row.add("  ").add(source_line(&file, line.number), line.has_code ? Tone::kPlain : Tone::kDim);
    row.print(style.appearance.colour, out);
    out.flush_if_large();
  }
  out << '\n';
}

std::string file_and_line(const source::File* file, u32 number) {
  return file ? fmt::format("{}:{}", printable(base_name(file->recorded_path)), number) : "??:0";
}

std::string source_line(const source::File* file, u32 number) {
  const bool has_text = file && number >= 1 && number <= file->text.line_count();
  return has_text ? file->text.line(number) : file_and_line(file, number);
}

}  // namespace bt::text
