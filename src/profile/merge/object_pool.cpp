#include "profile/merge/object_pool.h"

#include "base/error.h"

namespace bt::profile {
namespace {

// Empty for an object that is like no other.
std::string key_of(const symbols::Object& object, const symbols::Search& search) {
  const symbols::ObjectIdentity& identity = object.identity();
  if (identity.is_generated()) return "";
  if (identity.kind == symbols::ObjectIdentity::Kind::kMemory) return "memory " + identity.path;
  std::string id = build_id_of(object).hex();
  const bool is_placed =
      identity.kind != symbols::ObjectIdentity::Kind::kKernel || identity.mapped_offset != 0;
  if (!id.empty() && is_placed) {
    id.resize(2 * BuildId::kRecordedSize, '0');
    return fmt::format("build {} {} {}", id, identity.in_kernel(), identity.anchor);
  }
  return fmt::format("path {} {} {} {} {} {}", search.hostname, search.os_release, identity.inode,
                     identity.in_kernel() ? identity.mapped_address : 0, identity.mapped_length,
                     identity.path);
}

int quality_of(const symbols::Object& object) {
  return 4 * object.why_unnamed().empty() + 2 * (object.files().debug != nullptr) +
         (object.files().binary != nullptr);
}

}  // namespace

u64 ObjectPool::base_of(const symbols::Object& object) {
  return object.identity().kind == symbols::ObjectIdentity::Kind::kKernel
             ? object.identity().mapped_offset
             : 0;
}

u32 ObjectPool::add(const symbols::Object& object, const stream::Recording& owner) {
  const std::string key = key_of(object, owner.machine().objects().search());
  u32 number = members_.size();
  if (!key.empty()) number = numbers_.try_emplace(key, number).first->second;
  if (number == members_.size()) members_.emplace_back();
  if (const int quality = quality_of(object); quality > members_[number].quality)
    members_[number] = {&object, &owner, base_of(object), quality};
  return number;
}

}  // namespace bt::profile
