#pragma once

#include "binary/names/pattern.h"
#include "profile/collect/collect.h"
#include "profile/sample_filter.h"
#include "replay/stream/recording.h"
#include "views/script/fields.h"

namespace bt::script {

struct ScriptOptions {
  enum class Clock : u8 { kAbsolute, kSinceFirst, kSincePrevious };
  enum class Levels : u8 { kBoth, kUserOnly, kKernelOnly };

  std::vector<Fields> fields;  // by event
  stream::StreamOptions stream;
  profile::SampleFilter samples;
  names::CodeFilter code;
  names::IsMine is_mine;
  Levels levels = Levels::kBoth;

  bool call_chains = true;
  size_t most_frames = SIZE_MAX;
  bool inlines = true;
  bool demangle = true;
  bool full_paths = false;
  bool short_names = false;
  bool relative_lines = false;  // counted from the function's first line
  bool absolute_lines = true;
  bool kernel_path = false;
  Clock clock = Clock::kAbsolute;
  bool nanoseconds = false;
  bool forgets_exited_threads = true;  // as perf does, unless the recording holds a trace

  // The records besides samples.
  bool mmap_events = false;
  bool task_events = false;
  bool lost_events = false;
  bool switch_events = false;
};

// Prints the recording's samples in time order, as `perf script` does, on standard output.
// `survey` may be null.
void print_script(stream::Recording& recording, const ScriptOptions& options,
                  profile::Survey* survey, Diagnostics& diagnostics, Progress& progress);

}  // namespace bt::script
