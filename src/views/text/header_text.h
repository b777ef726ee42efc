#pragma once

#include <string>

#include "base/text_buffer.h"
#include "formats/perfdata/header.h"
#include "replay/stream/recording.h"

namespace bt::text {

// What --header prints: comment lines on the recording and its machine.
void print_header(const perfdata::Header& header, TextBuffer& out);

// Reads the whole recording, and prints how many records of each type it holds.
void print_statistics(stream::Recording& recording, Progress& progress);

// The fields of an event that are set, as "name = value" pairs joined by commas. `equals` is what
// stands between name and value.
std::string describe_attr(const perfdata::Header& header, const perfdata::Event& event,
                          std::string_view equals);

}  // namespace bt::text
