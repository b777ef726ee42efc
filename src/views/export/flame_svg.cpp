#include "views/export/flame_svg.h"

#include "base/text.h"
#include "binary/names/spelling.h"

namespace bt::flame {

extern const std::string_view kSvgScript;  // flame_svg.js

namespace {

// flame_svg.js has the same figures.
constexpr double kWidth = 1200;
constexpr double kMargin = 10;
constexpr double kLetterWidth = 7.3;
constexpr u32 kRowHeight = 17;
constexpr u32 kTop = 56;
constexpr u32 kBottom = 30;

std::string escaped(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view next = text.substr(i, 3);
    if (next == "\uFFFE" || next == "\uFFFF") {  // valid UTF-8, but not allowed in XML
      result += "\uFFFD";
      i += 2;
    } else if (text[i] == '<' || text[i] == '>' || text[i] == '&' || text[i] == '"') {
      result += fmt::format("&#{};", int{text[i]});
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string fitted(std::string_view text, double width) {
  const auto room = static_cast<size_t>(std::max(0.0, width - 6) / kLetterWidth);
  if (room < 3) return "";
  if (text.size() <= room) return std::string(text);
  return std::string(cut_to(text, room - 1)) + "…";
}

}  // namespace

std::string color_of(const Name& name) {
  struct Palette {
    int red, green, blue;
    int red_range, green_range, blue_range;
  };
  // In the order of Name::Kind.
  constexpr Palette kPalettes[] = {{186, 194, 208, 10, 10, 10},
                                   {240, 140, 80, 15, 65, 30},
                                   {110, 195, 190, 45, 25, 20},
                                   {175, 160, 230, 30, 30, 20},
                                   {205, 205, 205, 0, 0, 0}};
  const Palette& palette = kPalettes[static_cast<size_t>(name.kind)];
  u32 hash = 0;
  for (const char c : name.text) hash = hash * 31 + static_cast<u8>(c);
  const auto shade = static_cast<int>(hash * 2654435761U >> 24);
  return fmt::format("#{:02x}{:02x}{:02x}", palette.red + palette.red_range * shade / 255,
                     palette.green + palette.green_range * shade / 255,
                     palette.blue + palette.blue_range * shade / 255);
}

void write_svg(const FlameTree& tree, std::span<const Name> table, const SvgPage& page,
               TextBuffer& out) {
  const u32 depth = std::ranges::max(tree.boxes, {}, &Box::depth).depth;
  const u32 height = kTop + (depth + 1) * kRowHeight + kBottom;
  const auto whole = static_cast<double>(std::max<u64>(tree.boxes[0].width(), 1));
  std::string legend = page.legend;
  if (tree.least_width)
    legend += fmt::format(" Boxes under {:.2g}% are left out.",
                          100 * static_cast<double>(tree.least_width) / whole);
  out.print(R"svg(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}"
 font-family="DejaVu Sans Mono,Menlo,monospace" font-size="12">
<style>#boxes g,#search,#reset{{cursor:pointer}}#boxes g:hover rect{{stroke:#000}}.found rect{{fill:#e879f9}}</style>
<rect width="100%" height="100%" fill="#fff"/>
<text x="{2}" y="22" font-size="16">{3}</text>
<text x="{2}" y="42" fill="#555">{4}</text>
<text id="search" x="{5}" y="22" text-anchor="end" fill="#1d4ed8"/>
<text id="reset" x="{5}" y="42" text-anchor="end" fill="#1d4ed8"/>
<text id="details" x="{2}" y="{6}"/>
<g id="boxes">
)svg",
            kWidth, height, kMargin, escaped(page.title), escaped(legend), kWidth - kMargin,
            height - 10);
  const Name root{"all", Name::Kind::kThread};
  const double scale = (kWidth - 2 * kMargin) / whole;
  for (const Box& box : tree.boxes) {
    const Name& name = box.name == Box::kRoot ? root : table[box.name];
    const BoxStyle style = page.style(box, name);
    const double x = kMargin + scale * static_cast<double>(box.start);
    const double width = scale * static_cast<double>(box.width());
    const std::string label = page.short_names ? names::shortened_name(name.text) : name.text;
    const u32 y = kTop + (depth - box.depth) * kRowHeight;
    out.print(R"(<g data-start="{}" data-width="{}"><title>{}{})"
              "\n{}</title>"
              R"(<rect x="{:.2f}" y="{}" width="{:.2f}" height="{}" fill="{}"/>)"
              R"(<text x="{:.2f}" y="{}"{}>{}</text></g>)"
              "\n",
              box.start, box.width(), escaped(name.text),
              name.kind == Name::Kind::kInlined ? " (inlined)" : "", escaped(style.figures), x, y,
              width, kRowHeight - 1, style.color, x + 3, y + 12,
              label == name.text ? "" : fmt::format(R"( data-label="{}")", escaped(label)),
              escaped(fitted(label, width)));
  }
  out << "</g>\n<script><![CDATA[\n" << kSvgScript << "]]></script>\n</svg>\n";
}

}  // namespace bt::flame
