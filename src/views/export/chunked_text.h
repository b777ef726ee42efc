#pragma once

#include "base/parallel.h"
#include "base/whole_file.h"

namespace bt::exports {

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
