#include "script/speller.h"

#include <fmt/format.h>

#include "base/text.h"
#include "source/definition.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/object.h"

namespace bt::script {
namespace {

using symbols::dwarf::SourceFrame;
using Kind = symbols::ObjectIdentity::Kind;

constexpr std::string_view kUnknown = "[unknown]";

std::vector<SourceFrame> source_at(const symbols::Object& object, u64 address) {
  std::vector<SourceFrame> frames;
  object.frames_at(address, frames);
  return frames;
}

std::string_view name_of(const symbols::dwarf::Function& function) {
  return function.linkage_name.empty() ? function.name : function.linkage_name;
}

// perf gives none for code that it named from a list.
bool has_offsets(const symbols::Object& object) {
  const symbols::ObjectIdentity& identity = object.identity();
  if (identity.kind == Kind::kGenerated || identity.kind == Kind::kKernelGenerated) return false;
  return !identity.in_kernel() || object.files().symbols || object.symbols().all().empty();
}

// Empty if the line is unknown.
std::string line_text(const SourceFrame& frame, const ScriptOptions& options) {
  if (!frame.file || frame.line == 0) return "";
  std::string absolute = fmt::format(
      "{}:{}", printable(options.full_paths ? frame.file->path() : base_name(frame.file->name)),
      frame.line);
  const std::optional<u32> offset = options.relative_lines ? frame.line_offset() : std::nullopt;
  if (!offset) return absolute;
  return fmt::format("{}:{}{}", source::name_of(frame.function), *offset,
                     options.absolute_lines ? " " + absolute : "");
}

}  // namespace

Speller::Speller(const perfdata::Header& header, const ScriptOptions& options) : options_(options) {
  for (const perfdata::BuildIdEntry& entry : header.build_ids) {
    if (entry.mode != perfdata::CpuMode::kKernel) continue;
    listed_modules_.insert(entry.path);
    if (base_name(entry.path).starts_with("vmlinu")) recorded_kernel_path_ = entry.path;
  }
}

const Spelling& Speller::spell(const process::Mapping* mapping, u64 address, Fields fields,
                               Role role) {
  const symbols::Object* object = mapping ? mapping->object : nullptr;
  // Garbage addresses have no end, and all read the same.
  const bool has_code = object && object->identity().kind != Kind::kMemory;
  const Key key{
      object,
      has_code || (object && (fields & field::kDsoOffset)) ? mapping->offset_of(address) : 0,
      fields & field::kSpelling, role};
  Shard& shard = shards_[absl::Hash<Key>()(key) >> 32 & (kShards - 1)];
  {
    const std::scoped_lock lock(shard.mutex);
    if (const auto found = shard.spellings.find(key); found != shard.spellings.end())
      return *found->second;
  }
  const Spelling& made = make(object, std::get<u64>(key), fields, role);
  const std::scoped_lock lock(shard.mutex);
  return *shard.spellings.try_emplace(key, &made).first->second;
}

std::string_view Speller::Parts::keep(std::string_view made) {
  if (made.empty()) return {};
  char* copy = static_cast<char*>(memory.allocate(made.size(), 1));
  return {copy, made.copy(copy, made.size())};
}

std::string_view Speller::spelled(std::string_view name, Parts& parts) const {
  if (name.empty()) return kUnknown;
  const auto [entry, is_new] = parts.names.try_emplace(std::pair(name.data(), name.size()));
  if (is_new)
    entry->second =
        parts.keep(options_.demangle ? printable(symbols::demangle(name)) : printable(name));
  return entry->second;
}

std::string Speller::path_of(const symbols::Object& object, Fields fields) const {
  const symbols::ObjectIdentity& identity = object.identity();
  if (identity.kind == Kind::kKernel && options_.kernel_path && object.files().symbols)
    return object.files().symbols->path();
  if (identity.kind == Kind::kKernel && !recorded_kernel_path_.empty())
    return recorded_kernel_path_;
  if (identity.kind == Kind::kModule && !options_.kernel_path && !(fields & field::kDsoOffset) &&
      !listed_modules_.contains(identity.path))
    return std::string(object.short_name());
  return identity.path;
}

void Speller::add_object(const symbols::Object* object, u64 offset, Fields fields,
                         Parts& parts) const {
  if (!(fields & field::kDso)) return;
  const auto [path, is_new] = parts.paths.try_emplace(std::pair(object, fields));
  if (is_new) path->second = object ? printable(path_of(*object, fields)) : std::string(kUnknown);
  parts.text << " (" << path->second;
  if (object && (fields & field::kDsoOffset) && has_offsets(*object))
    (parts.text << "+0x").hex(offset);
  parts.text << ')';
}

const Spelling& Speller::make(const symbols::Object* object, u64 offset, Fields fields, Role role) {
  const bool wants_symbol = fields & field::kSymbol;
  const bool has_code = object && object->identity().kind != Kind::kMemory;
  const bool wants_line = (fields & field::kSourceLine) && has_code;
  const bool wants_inlines = role != Role::kPlain && options_.inlines && has_code;
  const u64 back = role == Role::kReturnAddress;
  const bool looks_up = has_code && (wants_symbol || wants_line || wants_inlines);
  const u64 address = looks_up ? object->address_of(offset - back) : 0;
  const symbols::Symbol* symbol = looks_up ? object->symbol_at(address) : nullptr;
  const std::vector<SourceFrame> source = wants_line || (wants_inlines && symbol)
                                              ? source_at(*object, address)
                                              : std::vector<SourceFrame>();

  Parts& parts = parts_.local();
  std::pmr::polymorphic_allocator<> allocator(&parts.memory);
  Spelling& spelling = *allocator.new_object<Spelling>();
  const size_t inlined = wants_inlines && symbol && !source.empty() ? source.size() - 1 : 0;
  if (wants_line && !source.empty())
    spelling.line = parts.keep(line_text(source[inlined], options_));
  if (wants_line && spelling.line.empty()) {
    const bool is_vmlinux =
        object->identity().kind == Kind::kKernel && !recorded_kernel_path_.empty();
    spelling.line = parts.keep(
        fmt::format("{}[{:x}]", is_vmlinux ? "[kernel.vmlinux]" : printable(object->short_name()),
                    address + back));
  }

  TextBuffer& text = parts.text;
  const auto begin_with = [&](std::string_view name) {
    text.truncate(0);
    if (wants_symbol) text << ' ' << spelled(name, parts);
    if (wants_symbol && symbol && (fields & field::kSymbolOffset))
      (text << "+0x").hex(address + back - symbol->start);
  };
  begin_with(symbol ? symbol->name : "");
  add_object(object, offset, fields, parts);
  if (role == Role::kPlain) {
    spelling.text = parts.keep(text.view());
    return spelling;
  }

  auto* frames = allocator.allocate_object<std::string_view>(inlined + 1);
  spelling.frames = {frames, inlined + 1};
  if (!spelling.line.empty()) text << "\n  " << spelling.line;
  frames[inlined] = parts.keep((text << '\n').view());
  for (size_t i = 0; i < inlined; ++i) {
    begin_with(name_of(source[i].function));
    if (wants_line) {
      const std::string line = line_text(source[i], options_);
      text << "\n  " << (line.empty() ? "??:0" : line);
    }
    frames[i] = parts.keep((text << " (inlined)\n").view());
  }
  return spelling;
}

bool Speller::covers(const process::Mapping* mapping, u64 address) {
  const profile::CodeFilter& filter = options_.code;
  const symbols::Object* object = mapping ? mapping->object : nullptr;
  if (!filter.covers_object(object)) return false;
  if (filter.functions.empty()) return true;
  if (!object) return false;
  const u64 own_address = object->address_of(mapping->offset_of(address));
  const symbols::Symbol* symbol = object->symbol_at(own_address);
  Parts& parts = parts_.local();
  if (symbol && filter.covers_function(spelled(symbol->name, parts))) return true;
  if (!options_.inlines) return false;
  return std::ranges::any_of(source_at(*object, own_address), [&](const SourceFrame& frame) {
    return frame.inlined && filter.covers_function(spelled(name_of(frame.function), parts));
  });
}

}  // namespace bt::script
