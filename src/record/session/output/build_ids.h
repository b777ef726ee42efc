#pragma once

#include "base/diagnostics.h"
#include "formats/perfdata/writer_bytes.h"
#include "record/session/output/hit_objects.h"
#include "record/session/output/mapped_files.h"

namespace bt::record {

// Gives the objects their build ids, and drops those that have none.
void identify_objects(std::vector<HitObject>& objects, const MappedFiles& files = {});
// The BUILD_ID feature.
perfdata::ByteWriter encode_build_ids(std::span<const HitObject> objects);
// Copies the objects into the build-id cache. Warns of what cannot be kept.
void cache_objects(Diagnostics& diagnostics, std::span<const HitObject> objects,
                   const MappedFiles& files = {});

}  // namespace bt::record
