#pragma once

#include "binary/source/finder.h"
#include "views/text/styled_line.h"

namespace bt::text {

// Such as "file.c:12"; "??:0" without a file.
std::string file_and_line(const source::File* file, u32 number);

// The text of a line, or where that is not at hand, its file_and_line().
std::string source_line(const source::File* file, u32 number);

}  // namespace bt::text
