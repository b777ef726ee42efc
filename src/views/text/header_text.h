#pragma once

#include "base/text_buffer.h"
#include "formats/perfdata/header.h"
#include "replay/stream/recording.h"

namespace bt::text {

// What --header prints: comment lines on the recording and its machine.
void print_header(const perfdata::Header& header, TextBuffer& out);

// Reads the whole recording, and prints how many records of each type it holds.
void print_statistics(stream::Recording& recording, Progress& progress);

}  // namespace bt::text
