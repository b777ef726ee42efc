#include "views/tui/documents.h"

#include "base/error.h"
#include "base/text.h"
#include "binary/symbols/object.h"

namespace bt::tui {
namespace {

// Without a symbol, only the instruction itself is known to be where one starts.
constexpr u64 kBytesWithoutSymbol = 128;

u32 first_line_of(const profile::Frame& frame) {
  return frame.line_owner ? frame.line - frame.line_offset : 0;
}

}  // namespace

Document& Documents::document(const Key& key) {
  return documents_.try_emplace(key, Document{documents_.size()}).first->second;
}

std::string Documents::function_of(u32 number) const {
  const auto name = [this](const profile::Frame& frame) {
    return frame.function ? appearance_.name(profile_.texts[frame.label()]) : "[unknown]";
  };
  const profile::Frame& frame = profile_.frames[number];
  if (!frame.inlined) return name(frame);
  return fmt::format("{} (inlined in {})", name(frame), name(profile_.frames[number + 1]));
}

Point Documents::point_of(Spot spot, bool prefers_code) {
  Point point{.function = function_of(spot.frame)};
  if (!prefers_code && place_in_source(spot, point)) return point;
  try {
    place_in_code(spot, point);
  } catch (const Error& error) {
    append_item(point.problem, printable(error.what()), "; ");
    if (!prefers_code || !place_in_source(spot, point)) place_by_name(spot, point);
  }
  return point;
}

bool Documents::place_in_source(Spot spot, Point& point) {
  const profile::Frame& frame = profile_.frames[spot.frame];
  if (!frame.line) return false;
  const profile::Location& location = profile_.locations[frame.location];
  const source::File& file = finder_.find(
      location.object, profile_.places[frame.location].address - location.is_return_address,
      profile_.texts[frame.path]);
  if (point.problem.empty()) point.problem = file.problem();
  if (frame.line > file.text.line_count()) return false;
  Document& found = document({nullptr, 1, file.path});
  found.name = printable(base_name(file.path));
  found.file = &file;
  point.document = &found;
  point.first_line = first_line_of(frame);
  const bool at_entry = spot.is_entry && frame.line_owner == frame.function && point.first_line;
  point.row = (at_entry ? point.first_line : frame.line) - 1;
  return true;
}

void Documents::place_in_code(Spot spot, Point& point) {
  const profile::Frame& frame = profile_.frames[spot.frame];
  const profile::Location& location = profile_.locations[frame.location];
  if (!location.object) fail("the recording shows nothing mapped there");
  u64 address = profile_.places[frame.location].address;
  const symbols::Symbol* symbol = location.object->symbol_at(address - location.is_return_address);
  if (symbol) address -= location.is_return_address;
  if (symbol && spot.is_entry && !frame.inlined) address = symbol->start;
  const analysis::AddressRange range{symbol ? symbol->start : address,
                                     symbol ? symbol->end : address + kBytesWithoutSymbol};
  Document& found = document({location.object, range.start, ""});
  found.name = printable(location.object->short_name());
  if (found.code.empty())
    found.code = analysis::disassemble(*location.object, {&range, 1}, syntax_);
  point.document = &found;
  point.row = std::ranges::upper_bound(found.code, address, {}, &analysis::CodeLine::address) -
              found.code.begin() - 1;
}

void Documents::place_by_name(Spot spot, Point& point) {
  const profile::Frame& frame = profile_.frames[spot.frame];
  const profile::Place& place = profile_.places[frame.location];
  const std::string row =
      frame.line     ? fmt::format("{}:{}", profile_.texts[frame.file], frame.line)
      : place.symbol ? fmt::format("{}+{:#x}", appearance_.name(profile_.texts[place.symbol]),
                                   place.symbol_offset)
                     : fmt::format("{:#x}", place.address);
  Document& found = document({profile_.locations[frame.location].object, 0, row});
  found.name = profile_.texts[place.object];
  found.only_row = row;
  point.document = &found;
}

}  // namespace bt::tui
