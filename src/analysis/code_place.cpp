#include "analysis/code_place.h"

#include "binary/symbols/object.h"
#include "profile/symbolize/symbolize.h"

namespace bt::analysis {
namespace {

std::string lasting_identity(const profile::Profile& profile, const profile::Function& function) {
  const names::Function words = in_words(function, profile.texts);
  const auto [object, name, path, line, mark] = words.identity();
  return fmt::format("{}\n{}\n{}\n{}:{} {}", object ? object->identity().path : "",
                     object ? build_id_of(*object).hex() : "", name, path, line, mark);
}

}  // namespace

CodePlace code_place_of(const profile::Profile& profile, const profile::Frame& frame) {
  const profile::Location& location = profile.locations[frame.location];
  const profile::Place& place = profile.places[frame.location];
  return {.object = location.object,
          .address = place.address,
          .is_return_address = location.is_return_address,
          .object_name = profile.texts[place.object],
          .function = profile.texts[frame.name()],
          .label = profile.texts[frame.label()],
          .identity = frame.function ? lasting_identity(profile, *frame.function) : "",
          .inlined = frame.inlined,
          .path = frame.line ? profile.texts[frame.path] : "",
          .file = profile.texts[frame.file],
          .line = frame.line,
          .first_line = frame.first_line};
}

bool is_better_example(const profile::Profile& profile, const profile::Frame& a,
                       const profile::Frame& b) {
  const auto rank = [&](const profile::Frame& frame) {
    const profile::Location& location = profile.locations[frame.location];
    return std::tuple(!frame.line, frame.line_owner != frame.function, frame.line,
                      location.object ? location.object->id() : UINT32_MAX, location.offset,
                      location.is_return_address, frame.inlined);
  };
  return rank(a) < rank(b);
}

}  // namespace bt::analysis
