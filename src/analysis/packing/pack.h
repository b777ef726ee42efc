#pragma once

#include "base/progress.h"
#include "binary/source/finder.h"
#include "formats/archive/writer.h"
#include "profile/profile.h"

namespace bt::packing {

struct Contents {
  struct File {
    std::string name;    // in the archive
    std::string origin;  // where it came from
    Bytes bytes;
  };

  std::vector<File> recording;
  std::vector<File> objects;  // binaries, debug files and symbol lists
  std::vector<File> sources;
  size_t missing_sources = 0;
};

// What another machine needs to show `profile`, which is symbolized. A trace can lead into any
// code, so with `is_trace` that is every mapped file. `sources` is null to leave sources out.
// The bytes belong to the recording and to `sources`.
Contents gather(const profile::Profile& profile, bool is_trace, source::Finder* sources);

void write(const Contents& contents, archive::Writer& writer, Progress& progress);

}  // namespace bt::packing
