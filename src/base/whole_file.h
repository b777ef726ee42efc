#pragma once

#include <string>

#include "base/file.h"
#include "base/text_buffer.h"

namespace bt {

// An output that appears whole or not at all: until commit(), an older file of that name stays as
// it is, however the program ends. Standard output ("-"), pipes and devices are written directly.
class WholeFile {
 public:
  // What holds a program's memory is for its owner alone.
  enum class Readers : u8 { kAsUsual, kOwner };

  explicit WholeFile(std::string path, Readers readers = Readers::kAsUsual);
  WholeFile(const WholeFile&) = delete;
  ~WholeFile();

  bool is_terminal() const;
  void write(Bytes bytes);
  // Writes `text` and empties it.
  void drain(TextBuffer& text);
  void drain_if_large(TextBuffer& text) {
    if (text.size() >= size_t{1} << 18) drain(text);
  }
  void commit();

 private:
  std::string name_;       // for messages
  std::string target_;     // empty when written directly
  std::string temporary_;  // empty while the file has no name
  FileDescriptor fd_;
};

}  // namespace bt
