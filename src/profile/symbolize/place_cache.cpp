#include "profile/symbolize/place_cache.h"

#include <algorithm>

#include "base/byte_reader.h"
#include "base/error.h"
#include "binary/symbols/object.h"

namespace bt::profile {
namespace {

constexpr u64 kMostCachedBytes = u64{256} << 20;
// Smaller debug information is read as fast as a cache.
constexpr size_t kSmallestDebugFile = size_t{1} << 20;

// A kernel's names may come from a list instead, and depend on where it was loaded.
bool is_named_by_its_files(const symbols::Object& object) {
  using Kind = symbols::ObjectIdentity::Kind;
  const symbols::ObjectIdentity& identity = object.identity();
  if (identity.kind == Kind::kFile) return object.files().binary;
  return identity.kind == Kind::kKernel && object.uses_vmlinux();
}

void for_each_text(FoundFrame& frame, const auto& visit) {
  for (TextId* text :
       {&frame.function.name, &frame.function.source_name, &frame.function.path, &frame.path})
    visit(*text);
}

void for_each_number(FoundFrame& frame, const auto& visit) {
  for (u32* number : {&frame.function.line, &frame.line, &frame.line_in_function}) visit(*number);
  visit(frame.function.mark);
  visit(frame.function.is_unique);
}

}  // namespace

// The texts, each with its length; then each place with its frames. All numbers are LEB128.
ResolvedPlaces::ResolvedPlaces(Bytes stored) {
  ByteReader in(stored);
  for (u64 count = in.uleb(); count > 0; --count) texts_(as_text(in.bytes(in.uleb())));
  const auto read_text = [&](TextId& text) {
    text = in.uleb();
    if (text >= texts_.texts().size()) fail("a text is missing");
  };
  while (!in.done()) {
    Place& place = places_[in.uleb()];
    read_text(place.symbol);
    place.symbol_offset = in.uleb();
    place.first_frame = frames_.size();
    place.frame_count = in.uleb();
    if (place.frame_count == 0) fail("a place has no frames");
    for (u32 left = place.frame_count; left > 0; --left) {
      for_each_text(frames_.emplace_back(), read_text);
      for_each_number(frames_.back(), [&](auto& number) { number = in.uleb(); });
    }
  }
}

std::string ResolvedPlaces::serialize() const {
  std::string out;
  const auto put = [&](u64 number) { write_uleb(std::back_inserter(out), number); };
  put(texts_.texts().size());
  for (const std::string& text : texts_.texts()) {
    put(text.size());
    out += text;
  }
  // They are looked up in this order, and their frames then lie side by side.
  std::vector<std::pair<u64, Place>> in_order(places_.begin(), places_.end());
  std::ranges::sort(in_order, {}, &std::pair<u64, Place>::first);
  for (const auto& [address, place] : in_order) {
    for (const u64 number :
         {address, u64{place.symbol}, place.symbol_offset, u64{place.frame_count}})
      put(number);
    for (FoundFrame frame : std::span(frames_).subspan(place.first_frame, place.frame_count)) {
      for_each_text(frame, put);
      for_each_number(frame, put);
    }
  }
  return out;
}

std::optional<Place> ResolvedPlaces::find(u64 address, const Translate& translate,
                                          std::vector<FoundFrame>& frames) const {
  const auto found = places_.find(address);
  if (found == places_.end()) return std::nullopt;
  const Place& own = found->second;
  for (const FoundFrame& frame : std::span(frames_).subspan(own.first_frame, own.frame_count))
    for_each_text(frames.emplace_back(frame),
                  [&](TextId& text) { text = translate(texts_.texts()[text]); });
  return Place{.symbol = translate(texts_.texts()[own.symbol]), .symbol_offset = own.symbol_offset};
}

void ResolvedPlaces::add(u64 address, const Place& place, std::span<const FoundFrame> frames,
                         std::span<const std::string> texts) {
  const auto [entry, is_new] = places_.try_emplace(address, place);
  if (!is_new) return;
  entry->second.symbol = texts_(texts[place.symbol]);
  entry->second.first_frame = frames_.size();
  for (const FoundFrame& frame : frames)
    for_each_text(frames_.emplace_back(frame), [&](TextId& text) { text = texts_(texts[text]); });
}

PlaceCache::PlaceCache(std::string name, std::string stamp)
    : folder_("places", kMostCachedBytes), name_(std::move(name)), stamp_(std::move(stamp)) {}

std::optional<PlaceCache> PlaceCache::of(const symbols::Object& object) {
  if (!object.search().uses_cache || object.search().archive) return std::nullopt;
  const symbols::ObjectFiles& files = object.files();
  if (!files.debug || files.debug->bytes().size() < kSmallestDebugFile ||
      files.debug->build_id().empty() || !is_named_by_its_files(object))
    return std::nullopt;
  std::vector<std::string> paths = {"/proc/self/exe"};
  for (const symbols::ElfFile* file : {files.binary, files.debug, files.symbols})
    if (file) paths.push_back(file->path());
  std::string stamp;
  for (const std::string& path : paths) {
    const std::string part = stamp_of_file(path);
    if (part.empty()) return std::nullopt;
    stamp += part + ' ';
  }
  return PlaceCache(files.debug->build_id().hex().substr(0, 64), std::move(stamp));
}

ResolvedPlaces PlaceCache::load() const try {
  const std::optional<std::string> stored = folder_.read(name_, stamp_);
  return stored ? ResolvedPlaces(as_bytes(*stored)) : ResolvedPlaces();
} catch (const Error&) {
  return {};
}

void PlaceCache::store(const ResolvedPlaces& places) const {
  folder_.write(name_, stamp_, places.serialize());
}

}  // namespace bt::profile
