#include "profile/resolved_places.h"

#include "base/error.h"
#include "base/leb128.h"

namespace bt::profile {
namespace {

constexpr TextId Frame::*kTexts[] = {&Frame::function, &Frame::path, &Frame::file,
                                     &Frame::line_owner};
constexpr u32 Frame::*kNumbers[] = {&Frame::line, &Frame::first_line, &Frame::line_offset};

void put(u64 number, std::string& out) { write_uleb(std::back_inserter(out), number); }

}  // namespace

// The texts, each with its length; then each place with its frames. All numbers are LEB128.
ResolvedPlaces::ResolvedPlaces(Bytes stored) {
  ByteReader in(stored);
  for (u64 count = in.uleb(); count > 0; --count) texts_.emplace_back(as_text(in.bytes(in.uleb())));
  const auto text = [&] {
    const u64 id = in.uleb();
    if (id >= texts_.size()) fail("a text is missing");
    return static_cast<TextId>(id);
  };
  while (!in.done()) {
    Place& place = places_[in.uleb()];
    place.symbol = text();
    place.symbol_offset = in.uleb();
    place.first_frame = frames_.size();
    place.frame_count = in.uleb();
    if (place.frame_count == 0) fail("a place has no frames");
    for (u32 left = place.frame_count; left > 0; --left) {
      Frame& frame = frames_.emplace_back();
      for (const auto member : kTexts) frame.*member = text();
      for (const auto member : kNumbers) frame.*member = in.uleb();
      frame.inlined = left > 1;
    }
  }
}

std::string ResolvedPlaces::serialize() const {
  std::string out;
  put(texts_.size(), out);
  for (const std::string& text : texts_) {
    put(text.size(), out);
    out += text;
  }
  for (const auto& [address, place] : places_) {
    for (const u64 number :
         {address, u64{place.symbol}, place.symbol_offset, u64{place.frame_count}})
      put(number, out);
    for (const Frame& frame : std::span(frames_).subspan(place.first_frame, place.frame_count)) {
      for (const auto member : kTexts) put(frame.*member, out);
      for (const auto member : kNumbers) put(frame.*member, out);
    }
  }
  return out;
}

std::optional<Place> ResolvedPlaces::find(u64 address, const Translate& translate,
                                          std::vector<Frame>& frames) const {
  const auto found = places_.find(address);
  if (found == places_.end()) return std::nullopt;
  const Place& own = found->second;
  for (Frame frame : std::span(frames_).subspan(own.first_frame, own.frame_count)) {
    for (const auto member : kTexts) frame.*member = translate(texts_[frame.*member]);
    frames.push_back(frame);
  }
  return Place{.symbol = translate(texts_[own.symbol]), .symbol_offset = own.symbol_offset};
}

void ResolvedPlaces::add(u64 address, const Place& place, std::span<const Frame> frames,
                         std::span<const std::string> texts) {
  const auto [entry, is_new] = places_.try_emplace(address, place);
  if (!is_new) return;
  entry->second.symbol = own_id(texts[place.symbol]);
  entry->second.first_frame = frames_.size();
  entry->second.frame_count = frames.size();
  for (Frame frame : frames) {
    for (const auto member : kTexts) frame.*member = own_id(texts[frame.*member]);
    frames_.push_back(frame);
  }
}

TextId ResolvedPlaces::own_id(const std::string& text) {
  if (ids_.empty())
    for (TextId id = 0; id < texts_.size(); ++id) ids_.emplace(texts_[id], id);
  if (const auto found = ids_.find(text); found != ids_.end()) return found->second;
  const TextId id = texts_.size();
  return ids_[texts_.emplace_back(text)] = id;
}

}  // namespace bt::profile
