#pragma once

#include "formats/perfdata/record.h"

// Telling records from other bytes, for use near damage. Records have no checksums, so these look
// for the values that no kernel writes.
namespace bt::perfdata {

// Whether the 8 bytes at `start` have a known type and a size that suits it.
bool is_credible_header(const u8* start, bool swapped);

// False for a sample that is longer or shorter than its fields.
bool has_fitting_size(Record record, const Header& header);

// Judges a whole record by its fields. `known_time` is any good sample's time, or 0.
bool is_credible(Record record, const Header& header, u64 known_time);

// 0 if the sample has none.
u64 time_of_sample(const Record& record, const Header& header);

}  // namespace bt::perfdata
