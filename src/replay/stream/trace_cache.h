#pragma once

#include "base/cache_folder.h"
#include "replay/stream/recording.h"

namespace bt::stream {

// Keeps the answer to one question about a trace from run to run, so that a second look need not
// decode it. An answer is stale once the recording, Backtrail or any file that was opened for it
// has changed, or a file that was missing is found.
class TraceCache {
 public:
  // Once all records are read, and before the trace is decoded. `question` holds all else that the
  // answer depends on. Nothing if the cache is off, the trace is short, or it cannot be told again.
  static std::optional<TraceCache> of(const Recording& recording, std::string_view question);

  // With an answer, the recording's totals are as if the trace had been decoded.
  std::optional<std::string> load() const;
  // Once the trace is decoded. The answer may hold the numbers of objects and of threads' names.
  void store(std::string_view answer) const;

 private:
  TraceCache(const Recording& recording, std::string name, std::string stamp);

  const Recording& recording_;
  CacheFolder folder_;
  std::string name_;
  std::string stamp_;
  size_t thread_names_;
};

}  // namespace bt::stream
