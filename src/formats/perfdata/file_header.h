#pragma once

#include "formats/perfdata/header.h"

namespace bt::perfdata {

// Checks the first 16 bytes, and notes the byte order, version and form in `header`.
void read_magic(Bytes start, Header& header);

// Reads the events and features of a recording in file form, and returns its records.
// What is wrong with the file but does not stop it from being read goes to `problems`.
Bytes read_file_header(Bytes file, Header& header, std::vector<std::string>& problems);

// In pipe form the header arrives as records. Takes in those, and ignores any other.
void apply_header_record(RecordType type, Bytes record, Header& header);

}  // namespace bt::perfdata
