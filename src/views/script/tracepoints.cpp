#include "views/script/tracepoints.h"

#include <event-parse.h>

#include "base/error.h"
#include "base/text.h"
#include "binary/symbols/object.h"

namespace bt::script {
namespace {

// libtraceevent trusts the offsets in formats and payloads. The latter have 16 bits for the offset
// and 16 for the length, from a field that may itself lie 64 KiB in, so a payload is copied into
// this much zeroed room, and formats with fields beyond a record's size are refused.
constexpr size_t kLargestPayload = size_t{1} << 16;
constexpr size_t kPayloadRoom = 4 * kLargestPayload;

bool stays_inside(const tep_format_field* field) {
  for (; field; field = field->next)
    if (field->offset < 0 || field->size < 0 ||
        i64{field->offset} + field->size > static_cast<i64>(kLargestPayload))
      return false;
  return true;
}

}  // namespace

Tracepoints::Tracepoints(const perfdata::Header& header)
    : handle_(tep_alloc()), payload_(kPayloadRoom) {
  if (!handle_) throw std::bad_alloc();
  tep_set_loglevel(TEP_LOG_NONE);
  tep_set_function_resolver(handle_, name_kernel_address, this);
  try {
    read_tracing_data(header.feature(perfdata::Feature::kTracingData).rest());
  } catch (const Error&) {
    return;  // print() says which formats are missing
  }
}

Tracepoints::~Tracepoints() { tep_free(handle_); }

// The layout is that of trace-cmd.dat.v6(5).
void Tracepoints::read_tracing_data(Bytes data) {
  ByteReader start(data);
  if (as_text(start.bytes(10)) != "\x17\x08\x44tracing") return;
  start.c_string();  // the version
  const bool is_big_endian = start.read<u8>();
  const bool runs_big_endian = std::endian::native == std::endian::big;
  tep_set_file_bigendian(handle_, is_big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
  tep_set_local_bigendian(handle_, runs_big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
  tep_set_long_size(handle_, start.read<u8>());

  ByteReader in(start.rest(), is_big_endian != runs_big_endian);
  in.skip(4);  // the page size
  for (int ring_buffer_format = 0; ring_buffer_format < 2; ++ring_buffer_format) {
    in.c_string();
    in.skip(in.read<u64>());
  }
  add_formats(in, "ftrace");
  for (u32 systems = in.read<u32>(); systems > 0; --systems)
    add_formats(in, std::string(in.c_string()));
  in.skip(in.read<u32>());  // kallsyms
  add_strings(as_text(in.bytes(in.read<u32>())));
}

void Tracepoints::add_formats(ByteReader& in, const std::string& system) {
  for (u32 count = in.read<u32>(); count > 0; --count) {
    const std::string text(as_text(in.bytes(in.read<u64>())));
    tep_event* format = nullptr;
    tep_parse_format(handle_, &format, text.c_str(), text.size(), system.c_str());
    if (format && stays_inside(format->format.common_fields) && stays_inside(format->format.fields))
      formats_[format->id] = format;
  }
}

// Lines of `ADDRESS : "TEXT"`, for payloads that point at constant strings of the kernel.
void Tracepoints::add_strings(std::string_view list) {
  while (!list.empty()) {
    const std::string_view line = take_line(list);
    const size_t colon = std::min(line.find(':'), line.size());
    const std::optional<u64> address = parse_unsigned(trim(line.substr(0, colon)), 16);
    const std::string text(trim(line.substr(std::min(colon + 1, line.size()))));
    if (address && text.size() > 3) tep_register_print_string(handle_, text.c_str(), *address);
  }
}

char* Tracepoints::name_kernel_address(void* self, unsigned long long* address, char** module) {
  auto& tracepoints = *static_cast<Tracepoints*>(self);
  const process::Mapping* mapping = tracepoints.thread_->kernel.find(*address);
  if (!mapping) return nullptr;
  const u64 own_address = mapping->object->address_of(mapping->offset_of(*address));
  const symbols::Symbol* symbol = mapping->object->symbol_at(own_address);
  if (!symbol) return nullptr;
  *address -= own_address - symbol->start;
  *module = nullptr;
  return (tracepoints.kernel_name_ = symbol->name).data();
}

void Tracepoints::print(const stream::Item& item, const perfdata::Sample& sample, TextBuffer& out) {
  const auto format = formats_.find(item.event->attr.config);
  if (format == formats_.end()) {
    out << "[the recording has no usable format for this tracepoint]";
    return;
  }
  const Bytes raw = sample.raw.first(std::min(sample.raw.size(), kLargestPayload));
  std::ranges::copy(raw, payload_.begin());
  tep_record record{};
  record.cpu = sample.cpu;
  record.size = static_cast<int>(raw.size());
  record.data = payload_.data();
  thread_ = &item.thread;
  trace_seq text;
  trace_seq_init(&text);
  tep_print_event(handle_, &text, &record, "%s", TEP_PRINT_INFO);
  // A format may end its text with a line break of its own.
  std::string_view printed(text.buffer, text.len);
  if (printed.ends_with('\n')) printed.remove_suffix(1);
  out << printable(printed);
  trace_seq_destroy(&text);
  std::fill_n(payload_.begin(), raw.size(), 0);
}

}  // namespace bt::script
