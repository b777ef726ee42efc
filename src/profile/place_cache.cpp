#include "profile/place_cache.h"

#include "base/error.h"
#include "symbols/object.h"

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

}  // namespace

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
