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

  // A pipe can tell a build id after the object's files were chosen without it. If those are not
  // the right ones, another object takes its place. Not while records are still being applied.
  const symbols::Object* settled(const symbols::Object* object) const;
  // The paths of those that had been given a file of another build.
  const std::vector<std::string>& misread() const { return misread_; }

  const symbols::Search& search() const { return search_; }
  // In the order of their ids. Not while records are still being applied.
  const std::deque<symbols::Object>& all() const { return objects_; }

 private:
  const symbols::Object& intern(symbols::ObjectIdentity identity, const perfdata::MmapRecord& mmap);
  void replace(const symbols::Object& object, const BuildId& id);

  symbols::Search search_;
  symbols::Twins twins_;
  std::deque<symbols::Object> objects_;
  std::unordered_map<std::string, symbols::Object*> by_key_;
  std::unordered_multimap<std::string, symbols::Object*> without_build_id_;  // by path
  std::unordered_map<std::string, std::vector<BuildId>> build_ids_;          // by path
  const symbols::Object* kernel_ = nullptr;
  std::unordered_map<const symbols::Object*, const symbols::Object*> successors_;
  std::vector<std::string> misread_;
};

}  // namespace bt::process
