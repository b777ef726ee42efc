#include "views/text/source_text.h"

#include "base/text.h"

namespace bt::text {

std::string file_and_line(const source::File* file, u32 number) {
  return file ? fmt::format("{}:{}", printable(base_name(file->recorded_path)), number) : "??:0";
}

std::string source_line(const source::File* file, u32 number) {
  const bool has_text = file && number >= 1 && number <= file->text.line_count();
  return has_text ? file->text.line(number) : file_and_line(file, number);
}

}  // namespace bt::text
