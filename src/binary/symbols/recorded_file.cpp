#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "binary/symbols/object_files.h"

namespace bt::symbols {

bool has_recorded_inode(const std::string& path, const ObjectIdentity& identity) {
  const FileDescriptor fd = open_regular_file(path);
  struct stat status {};
  if (identity.inode == 0 || !fd || fstat(fd.get(), &status) != 0) return false;
  // An overlay file system keeps a layer's number in the high bits.
  if (static_cast<u32>(status.st_ino) != static_cast<u32>(identity.inode)) return false;
  // A linker often gets the number of the file that it has just deleted.
  long generation = 0;
  return identity.inode_generation == 0 || ioctl(fd.get(), FS_IOC_GETVERSION, &generation) != 0 ||
         static_cast<u32>(generation) == static_cast<u32>(identity.inode_generation);
}

bool changed_since_recording(const std::string& path, const ObjectIdentity& identity,
                             const Search& search) {
  struct stat status {};
  return identity.inode != 0 && stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         (status.st_mtime > search.recording_time || !has_recorded_inode(path, identity));
}

bool replaced_while_recording(const std::string& path, const ObjectIdentity& identity,
                              const Search& search) {
  struct stat status {};
  return identity.inode != 0 && search.recording_span != 0 && stat(path.c_str(), &status) == 0 &&
         status.st_ctime <= search.recording_time &&
         status.st_ctime >= search.recording_time - search.recording_span &&
         !has_recorded_inode(path, identity);
}

bool fits_mapping(const ElfFile& file, const ObjectIdentity& identity) {
  const auto segments = file.segments();
  // `perf inject --jit` maps just the code.
  if (const ElfSection* text = file.section(".text");
      text && text->size == identity.mapped_length && text->address == identity.mapped_offset)
    return true;
  for (const u64 page : {4096, 16384, 65536}) {
    for (const ElfSegment& code : segments) {
      if (!code.executable || code.offset / page * page != identity.mapped_offset) continue;
      // A loader may first map the whole image with the rights of its first segment.
      const u64 start = code.address / page * page;
      const u64 image_end = segments.back().address + segments.back().memory_size;
      for (const u64 end : {code.address + code.file_size, image_end})
        if ((end + page - 1) / page * page - start == identity.mapped_length) return true;
    }
  }
  return false;
}

}  // namespace bt::symbols
