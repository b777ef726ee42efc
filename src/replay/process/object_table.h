#pragma once

#include <deque>
#include <unordered_map>

#include "binary/symbols/object.h"
#include "formats/perfdata/record.h"

namespace bt::process {

// The objects of a recording: one for each distinct file, however often it is mapped.
class ObjectTable {
 public:
  explicit ObjectTable(symbols::Search search) : search_(std::move(search)) {}
  ObjectTable(const ObjectTable&) = delete;

  void learn_build_id(const perfdata::BuildIdEntry& entry);

  const symbols::Object& for_user_mapping(const perfdata::MmapRecord& mmap);
  const symbols::Object& for_kernel_mapping(const perfdata::MmapRecord& mmap);
  const symbols::Object& for_kernel_symbol(const perfdata::KsymbolRecord& symbol);

  const symbols::Search& search() const { return search_; }
  // In the order of their ids. Not while records are still being applied.
  const std::deque<symbols::Object>& all() const { return objects_; }

 private:
  const symbols::Object& intern(symbols::ObjectIdentity identity, const perfdata::MmapRecord& mmap);

  symbols::Search search_;
  symbols::Twins twins_;
  std::deque<symbols::Object> objects_;
  std::unordered_map<std::string, symbols::Object*> by_key_;
  std::unordered_multimap<std::string, symbols::Object*> without_build_id_;  // by path
  std::unordered_map<std::string, std::vector<BuildId>> build_ids_;          // by path
  const symbols::Object* kernel_ = nullptr;
};

}  // namespace bt::process
