#include "binary/symbols/generated_code.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "binary/symbols/jit_records.h"

namespace bt::symbols {
namespace {

constexpr size_t kLargestMap = size_t{1} << 30;

// The number that a running process has inside its own container; empty if that is not known.
std::string innermost_pid(i32 pid) {
  const std::string status = read_regular_file(fmt::format("/proc/{}/status", pid)).value_or("");
  for (std::string_view rest = status; !rest.empty();)
    if (const std::string_view line = take_line(rest); line.starts_with("NSpid:"))
      return std::string(split(line, " \t").back());
  return "";
}

std::vector<std::string> candidates(const ObjectIdentity& identity, const Search& search) {
  if (search.archive) return {};
  const bool is_dump = identity.kind == ObjectIdentity::Kind::kJitDump;
  std::vector<std::string> paths = {search.symfs + identity.path};
  if (!search.symfs.empty()) {
    paths.push_back(fmt::format("{}/{}", search.symfs, base_name(identity.path)));
    paths.push_back(identity.path);
  }
  if (const std::string inner = search.may_be_here() ? innermost_pid(identity.pid) : "";
      !inner.empty())
    paths.push_back(fmt::format("/proc/{}/root{}", identity.pid,
                                is_dump ? identity.path : fmt::format("/tmp/perf-{}.map", inner)));
  if (is_dump) paths.emplace_back(base_name(identity.path));
  return paths;
}

}  // namespace

GeneratedCode find_generated_code(const ObjectIdentity& identity, const Search& search) {
  GeneratedCode code;
  std::optional<MappedMemory> file = search.read_packed(identity.packed_name("generated"));
  for (const std::string& path : candidates(identity, search))
    if (!file) file = map_regular_file(code.tried.emplace_back(path));
  if (!file) return code;
  if (identity.kind == ObjectIdentity::Kind::kJitDump) {
    if (JitDump::recognises(file->bytes())) code.dump = std::make_unique<JitDump>(std::move(*file));
  } else if (file->bytes().size() <= kLargestMap) {
    code.map = MappedMemory::copy_of(file->bytes());  // a running JVM rewrites it in place
  }
  return code;
}

namespace {

// V8 signs the header's padding, and moves its lines by the ELF header that `perf inject` adds.
constexpr u32 kV8Signature = 0xdeadbeef;
constexpr u64 kV8LineShift = 0x40;

}  // namespace

class JitDump::Parser {
 public:
  explicit Parser(JitDump& dump) : dump_(dump) {}

  void read(ByteReader in) {
    const jit::Header header = jit::Header::read(in);
    dump_.machine_ = header.machine;
    dump_.has_monotonic_times_ = header.has_monotonic_times;
    line_shift_ = header.padding == kV8Signature ? kV8LineShift : 0;
    while (!in.done()) {
      const auto [type, time, body] = jit::Record::read(in);
      if (type == jit::Record::kLoad) add_load(jit::Load::read(body), time);
      if (type == jit::Record::kMove) read_move(body, time);
      if (type == jit::Record::kLines) pending_lines_[ByteReader(body).read<u64>()] = body;
      if (type == jit::Record::kUnwinding) pending_eh_frame_ = jit::read_unwinding(body);
    }
  }

  std::vector<RangeMap::Range> line_ranges;

 private:
  void add_load(const jit::Load& load, u64 time) {
    const auto& [address, index, name, code] = load;
    const u64 size = code.size();
    const u64 offset = code.data() - dump_.bytes().data();
    const Bytes eh_frame = std::exchange(pending_eh_frame_, {});
    const auto lines = pending_lines_.extract(address);
    if (size == 0) return;
    dump_.functions_.push_back({name.empty() ? "[unnamed]" : name, offset, offset + size});
    dump_.addresses_.push_back(address);
    dump_.eh_frames_.push_back(eh_frame);
    dump_.loads_.push_back({time, address, size, offset});
    by_index_[index] = dump_.loads_.back();
    if (lines) read_lines(lines.mapped(), dump_.loads_.back(), name);
  }

  void read_move(ByteReader in, u64 time) {
    const u64 address = in.skip(24).read<u64>();
    const auto moved = by_index_.find(in.skip(8).read<u64>());
    if (moved != by_index_.end())
      dump_.loads_.push_back({time, address, moved->second.size, moved->second.offset});
  }

  // Each entry holds from its address on; of those that overlap, the later wins.
  void read_lines(ByteReader in, const Load& load, std::string_view function) try {
    const dwarf::SourceFile* file = nullptr;
    for (u64 count = in.skip(8).read<u64>(); count > 0; --count) {
      const u64 distance = in.read<u64>() - line_shift_ - load.address;
      const u32 number = std::max(0, in.read<i32>());
      in.skip(4);
      const std::string_view name = line_shift_ ? read_v8_file(in, load, function) : in.c_string();
      if (name != "\xff") file = intern(name);  // else it is that of the entry before
      if (distance >= load.size) continue;
      line_ranges.push_back(
          {load.offset + distance, load.offset + load.size, static_cast<u32>(dump_.lines_.size())});
      dump_.lines_.push_back({file, number});
    }
  } catch (const Error&) {
    return;  // the function keeps its name
  }

  // The V8 of Node 20 frees a script's name before it writes it, which spoils its first 16 bytes,
  // also with NULs. The function's own name ends in " SCRIPT:LINE:COLUMN".
  std::string_view read_v8_file(ByteReader& in, const Load& load, std::string_view function) const {
    constexpr size_t kSpoilt = 16;
    const std::string_view rest = as_text(in.rest());
    const auto ends_at = [&](size_t size) {
      return rest[size] == '\0' &&
             (rest.size() - size <= 8 ||
              bt::load<u64>(&in.rest()[size + 1], in.swapped()) - line_shift_ - load.address <=
                  load.size);
    };
    size_t size = 0;
    while (size < rest.size() && !ends_at(size)) ++size;
    const std::string_view written = rest.substr(0, size);
    in.skip(size + 1);
    if (printable(written) == written) return written;
    function = function.substr(0, function.rfind(':'));
    function = function.substr(0, function.rfind(':'));
    const std::string_view script =
        function.substr(function.size() - std::min(size, function.size()));
    const size_t intact = size - std::min(size, kSpoilt);
    const bool is_own = size < function.size() && function[function.size() - size - 1] == ' ' &&
                        script.ends_with(written.substr(size - intact));
    return is_own ? script : "";
  }

  const dwarf::SourceFile* intern(std::string_view name) {
    if (name.starts_with("file://")) name.remove_prefix(7);
    const dwarf::SourceFile*& file = files_[name];
    if (!file && !name.empty()) file = &dump_.files_.emplace_back(dwarf::SourceFile{.name = name});
    return file;
  }

  JitDump& dump_;
  u64 line_shift_ = 0;
  Bytes pending_eh_frame_;
  std::unordered_map<u64, ByteReader> pending_lines_;  // by address; they come before their code
  std::unordered_map<u64, Load> by_index_;
  std::unordered_map<std::string_view, const dwarf::SourceFile*> files_;
};

bool JitDump::recognises(Bytes file) { return jit::Header::open(file).has_value(); }

JitDump::JitDump(MappedMemory file) : file_(std::move(file)) {
  const std::optional<ByteReader> in = jit::Header::open(bytes());
  if (!in) return;
  Parser parser(*this);
  try {
    parser.read(*in);
  } catch (const Error&) {
    loads_.shrink_to_fit();  // a program that is killed leaves its last record half written
  }
  line_by_offset_ = RangeMap(std::move(parser.line_ranges));
  std::ranges::stable_sort(loads_, {}, &Load::time);
}

const Symbol* JitDump::function_at(u64 offset) const {
  const auto found = std::ranges::upper_bound(functions_, offset, {}, &Symbol::end);
  return found != functions_.end() && found->start <= offset ? &*found : nullptr;
}

Bytes JitDump::code_at(u64 offset) const {
  const Symbol* function = function_at(offset);
  return function ? bytes().subspan(offset, function->end - offset) : Bytes();
}

std::optional<JitDump::Line> JitDump::line_at(u64 offset) const {
  const u32 index = line_by_offset_.find(offset);
  if (index == RangeMap::kNone || !lines_[index].file) return std::nullopt;
  return lines_[index];
}

bool JitDump::is_reused(u64 offset) const {
  const Symbol* function = function_at(offset);
  if (!function) return false;
  const size_t last = functions_.size() - 1;
  const RangeMap& first = first_by_address_.get([&] {
    std::vector<RangeMap::Range> ranges;
    for (size_t i = 0; i <= last; ++i)
      ranges.push_back({addresses_[i], addresses_[i] + (functions_[i].end - functions_[i].start),
                        static_cast<u32>(last - i)});
    return RangeMap(std::move(ranges));
  });
  const u32 from_end =
      first.find(addresses_[function - functions_.data()] + offset - function->start);
  return from_end != RangeMap::kNone && functions_[last - from_end].name != function->name;
}

}  // namespace bt::symbols
