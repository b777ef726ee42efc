#pragma once

#include "analysis/flame/flame_stacks.h"
#include "analysis/flow/flow.h"
#include "base/parallel.h"
#include "base/whole_file.h"

// The writers of `export`. Each takes a profile that holds only what is to be written.
namespace bt::exports {

void write_folded(const profile::Profile& profile, const flame::FlameOptions& options,
                  bool short_names, WholeFile& file);
void write_flame_graph(const profile::Profile& profile, const flame::FlameOptions& options,
                       bool short_names, WholeFile& file);

void write_pprof(const profile::Profile& profile, WholeFile& file);

// As valgrind writes it: inlined code keeps its lines, and belongs to the function that it is in.
void write_callgrind(const profile::Profile& profile, WholeFile& file);

// The profile must keep threads and times apart.
void write_firefox(const profile::Profile& profile, WholeFile& file);

void write_stack_rows(const profile::Profile& profile, std::string_view label, WholeFile& file);
// This one filters for itself.
void write_branch_rows(const profile::Profile& profile, const names::CodeFilter& filter,
                       std::string_view label, WholeFile& file);

// The calls of a trace in the Trace Event format, which Perfetto reads. A trace need not have
// times, so the axis counts calls: each takes a microsecond, plus those inside it.
void write_trace_events(const analysis::flow::Flow& flow, WholeFile& file,
                        Diagnostics& diagnostics);

// Calls `print(index, TextBuffer&)` for each index below `count` on all threads, and writes the
// texts in order.
template <class Print>
void print_in_parallel(size_t count, WholeFile& file, const Print& print) {
  constexpr size_t kPerChunk = 256;
  struct Chunk {
    size_t begin = 0;
    TextBuffer text;
  };
  std::vector<Chunk> chunks(pipeline_slots());
  size_t next = 0;
  run_pipeline(
      [&](size_t slot) {
        chunks[slot].begin = std::exchange(next, next + kPerChunk);
        return chunks[slot].begin < count;
      },
      [&](size_t slot) {
        Chunk& chunk = chunks[slot];
        for (size_t i = chunk.begin; i < std::min(count, chunk.begin + kPerChunk); ++i)
          print(i, chunk.text);
      },
      [&](size_t slot) { file.drain(chunks[slot].text); });
}

}  // namespace bt::exports
