#pragma once

#include <map>
#include <set>

#include "base/whole_file.h"
#include "formats/archive/tar.h"

namespace bt::archive {

// A member name for any path: relative, and without `..`, so that it is also safe to unpack.
std::string member_name(std::string_view folder, std::string_view path);

class Writer {
 public:
  Writer(WholeFile& out, i64 modified) : out_(out), modified_(modified) {}

  // `content` must stay valid while the writer lives: a member that equals an earlier one becomes
  // a link to it. A name that was added before is ignored.
  void add(const std::string& name, Bytes content);
  void finish();

  u64 written() const { return written_; }

 private:
  void write_header(tar::Header header);
  void write_frames(Bytes bytes);
  void write_padding(u64 size);

  WholeFile& out_;
  i64 modified_;
  u64 written_ = 0;
  std::set<std::string> names_;
  std::multimap<size_t, std::pair<Bytes, std::string>> by_size_;
};

}  // namespace bt::archive
