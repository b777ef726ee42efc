#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/types.h"

namespace bt {

// Escapes control characters, marks of direction and invalid UTF-8, so that outside text cannot
// drive a terminal or forge a line of output.
std::string printable(std::string_view text);

std::string to_hex(Bytes bytes);
// As printf's %#x, which gives 0 no prefix.
std::string c_hex(u64 value);
std::string_view trim(std::string_view text);
std::string_view base_name(std::string_view path);
// Without the last slash; empty when the path has none.
std::string_view directory_name(std::string_view path);

// The trimmed, non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// With the separator before it, unless it is the first.
void append_item(std::string& list, std::string_view item, std::string_view separator = ", ");

// Takes the first line off `text`, without its line end or a byte order mark.
std::string_view take_line(std::string_view& text);
// The same for a file that a person may have saved, where a lone CR ends a line too.
std::string_view take_saved_line(std::string_view& text);
// Takes the first blank-separated word off `text`.
std::string_view take_word(std::string_view& text);

// These accept only a whole, well-formed number. Base 16 allows a leading 0x.
std::optional<u64> parse_unsigned(std::string_view text, int base = 10);
std::optional<double> parse_double(std::string_view text);

// "1 sample", "2 samples".
std::string counted(u64 count, std::string_view noun);

// Takes one character off UTF-8 `text`, which must not be empty. A byte that starts no valid
// sequence is read as Latin-1.
u32 take_character(std::string_view& text);

void append_utf8(u32 code, std::string& text);

// At most `size` bytes of it, which end with a whole character.
std::string_view cut_to(std::string_view text, size_t size);

// These reorder the text around them, so that it reads as other text than it is.
inline bool changes_direction(u32 code) {
  return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

}  // namespace bt
