#pragma once

#include "base/text_buffer.h"
#include "perfdata/header.h"

namespace bt::output {

// What --header prints: comment lines on the recording and its machine.
void print_header(const perfdata::Header& header, TextBuffer& out);

}  // namespace bt::output
