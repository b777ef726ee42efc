#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "formats/archive/frames.h"

// An archive is an ordinary .tar.zst, but of many small frames, so that one member can be read
// without the others. General tar libraries cannot do that, hence the little code here.
namespace bt::archive {

inline constexpr std::string_view kRecordingName = "perf.data";

// Reads members in place. Their names are only keys: nothing is ever written under them.
// Any thread may use it.
class Archive {
 public:
  // By its first bytes: 4 if it is compressed, else a whole tar header.
  static bool recognises(Bytes start);

  // Keeps the members before any damage. Throws Error past a limit.
  explicit Archive(std::shared_ptr<const MappedMemory> file);

  bool is_whole() const { return is_whole_; }
  // Nothing if it is absent or damaged. The pages stay the archive's.
  std::optional<MappedMemory> read(std::string_view name) const;
  // Like read(), but gives as much as is there, with zeros for damaged parts.
  std::optional<MappedMemory> salvage(std::string_view name) const;

 private:
  struct Member {
    u64 offset = 0;
    u64 size = 0;
  };
  struct Content {
    MappedMemory memory;
    bool is_whole = false;
  };

  void read_members();
  const Content* content_of(std::string_view name) const;
  Content inflate(const Member& member) const;

  Frames frames_;
  std::map<std::string, Member, std::less<>> members_;
  bool is_whole_ = false;
  mutable std::mutex mutex_;
  mutable std::map<u64, Content> contents_;  // by offset, so that links share them
};

}  // namespace bt::archive
