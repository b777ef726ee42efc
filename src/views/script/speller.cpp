#include "views/script/speller.h"

#include <fmt/format.h>

#include "base/text.h"
#include "binary/names/spelling.h"

namespace bt::script {
namespace {

using Kind = symbols::ObjectIdentity::Kind;

constexpr std::string_view kUnknown = "[unknown]";

// perf gives none for code that it named from a list.
bool has_offsets(const symbols::Object& object) {
  const symbols::ObjectIdentity& identity = object.identity();
  if (identity.kind == Kind::kGenerated || identity.kind == Kind::kKernelGenerated) return false;
  return !identity.in_kernel() || object.files().symbols || object.symbols().all().empty();
}

}  // namespace

Speller::Speller(const perfdata::Header& header, const ScriptOptions& options)
    : options_(options), matcher_(options.code) {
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

std::string Speller::styled(std::string_view name) const {
  return options_.short_names ? names::shortened_name(name) : std::string(name);
}

// Empty if the line is unknown.
std::string Speller::line_text(const names::Code& code, size_t frame, Parts& parts) const {
  const names::SourceFrame& source = code.frames[frame];
  if (!source.file || source.line == 0) return "";
  const std::string_view path = parts.namer.path(source.file);
  std::string absolute =
      fmt::format("{}:{}", options_.full_paths ? path : base_name(path), source.line);
  const std::optional<u32> offset = options_.relative_lines ? source.line_offset() : std::nullopt;
  if (!offset) return absolute;
  return fmt::format("{}:{}{}", styled(parts.namer.function(code, frame).name), *offset,
                     options_.absolute_lines ? " " + absolute : "");
}

std::optional<size_t> Speller::own_frame(const names::Code& code, Parts& parts) {
  for (size_t i = 0; options_.is_mine && i < code.frames.size(); ++i) {
    const auto [entry, is_new] = parts.own_files.try_emplace(code.frames[i].file);
    if (is_new) entry->second = options_.is_mine(parts.namer.path(code.frames[i].file));
    if (!entry->second) continue;
    has_met_own_code_ = true;
    return i;
  }
  return std::nullopt;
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
  Parts& parts = parts_.local(options_.demangle);
  names::Code& code = parts.code;
  code.look_up(looks_up ? object : nullptr, address, false);
  const symbols::Symbol* symbol = code.symbol;
  // Every frame that the files describe, as perf prints them.
  if (wants_line || (wants_inlines && symbol)) object->frames_at(address, code.frames);
  if (code.frames.empty()) code.frames.emplace_back();

  std::pmr::polymorphic_allocator<> allocator(&parts.memory);
  Spelling& spelling = *allocator.new_object<Spelling>();
  const size_t inlined = wants_inlines && symbol ? code.frames.size() - 1 : 0;
  if (wants_line)
    spelling.line =
        parts.keep(line_text(code, inlined ? inlined : own_frame(code, parts).value_or(0), parts));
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
    if (name.empty()) name = kUnknown;
    if (wants_symbol) options_.short_names ? text << ' ' << styled(name) : text << ' ' << name;
    if (wants_symbol && symbol && (fields & field::kSymbolOffset))
      (text << "+0x").hex(address + back - symbol->start);
  };
  begin_with(symbol ? parts.namer.linker_name(symbol->name) : "");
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
    begin_with(parts.namer.linker_name(code.frames[i].function));
    if (wants_line) {
      const std::string line = line_text(code, i, parts);
      text << "\n  " << (line.empty() ? "??:0" : line);
    }
    frames[i] = parts.keep((text << " (inlined)\n").view());
  }
  return spelling;
}

Speller::Verdict Speller::judge(const process::Mapping* mapping, u64 address) {
  const symbols::Object* object = mapping ? mapping->object : nullptr;
  if (options_.code.functions.empty() && !options_.is_mine) return {matcher_.covers({object})};
  Parts& parts = parts_.local(options_.demangle);
  names::Code& code = parts.code;
  const u64 own_address = object ? object->address_of(mapping->offset_of(address)) : address;
  code.look_up(object, own_address);
  const size_t frame =
      options_.inlines ? own_frame(code, parts).value_or(0) : code.frames.size() - 1;
  const bool has_symbol = code.symbol && !code.frames[frame].inlined;
  Verdict verdict{matcher_.covers(parts.namer.function(code, frame),
                                  has_symbol ? parts.namer.linker_name(code.symbol->name) : "")};
  if (object && options_.is_mine) {
    object->frames_at(own_address, code.frames);
    const std::optional<size_t> own = own_frame(code, parts);
    verdict = {verdict.is_covered, own.has_value(), static_cast<u16>(own.value_or(0))};
  }
  return verdict;
}

void Speller::warn_of_unmatched(Diagnostics& diagnostics) const {
  matcher_.warn_of_unmatched(diagnostics);
  if (options_.is_mine && !has_met_own_code_) diagnostics.warn("{}", names::kNothingIsMine);
}

}  // namespace bt::script
