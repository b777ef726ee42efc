#include "record/session/output/build_ids.h"

#include "base/error.h"
#include "binary/symbols/elf_file.h"
#include "record/session/output/build_id_cache.h"
#include "record/session/output/kernel_objects.h"

namespace bt::record {
namespace {

std::unique_ptr<symbols::ElfFile> open_object(const HitObject& object, const MappedFiles& files) {
  if (object.path == kVdsoName)
    return symbols::ElfFile::from_memory(MappedMemory::copy_of(own_vdso()), object.path);
  return object.path.starts_with('/') ? files.open(object.path, object.build_id, object.pid)
                                      : nullptr;
}

void cache_object(Diagnostics& diagnostics, const HitObject& object, const MappedFiles& files,
                  const BuildIdCache& cache) {
  const std::string_view kind = object.path == kKernelName ? "kallsyms"
                                : object.path == kVdsoName ? "vdso"
                                                           : "elf";
  if (cache.has(object.build_id, kind)) return;
  if (object.path == kKernelName) {
    if (const auto symbols = read_regular_file("/proc/kallsyms"))
      cache.add(object.build_id, object.path, kind, as_bytes(*symbols));
  } else if (const auto file = open_object(object, files)) {
    cache.add(object.build_id, object.path, kind, file->bytes());
  } else if (object.mode == perfdata::CpuMode::kUser) {
    diagnostics.warn(
        "{} was replaced or removed during the recording, so it is not in the build-id cache",
        object.path);
  }
}

}  // namespace

void identify_objects(std::vector<HitObject>& objects, const MappedFiles& files) {
  for (HitObject& object : objects) {
    if (object.path.starts_with(kKernelName)) object.path = kKernelName;
    // A 32-bit process has another vDSO than ours.
    const bool is_other_vdso = object.path == kVdsoName && object.start >> 32 == 0;
    if (!object.build_id.empty() || is_other_vdso) continue;
    if (const auto file = open_object(object, files)) object.build_id = file->build_id();
  }
  std::erase_if(objects, [](const HitObject& object) { return object.build_id.empty(); });
}

perfdata::ByteWriter encode_build_ids(std::span<const HitObject> objects) {
  perfdata::ByteWriter out;
  for (const HitObject& object : objects)
    perfdata::append_build_id(out, object.build_id, object.path, object.mode);
  return out;
}

void cache_objects(Diagnostics& diagnostics, std::span<const HitObject> objects,
                   const MappedFiles& files) {
  const BuildIdCache cache;
  try {
    for (const HitObject& object : objects) cache_object(diagnostics, object, files, cache);
  } catch (const Error& error) {
    diagnostics.warn("cannot fill the build-id cache: {}", error.what());
  }
}

}  // namespace bt::record
