// GCC's AutoFDO profile, as gcc/auto-profile.cc reads it: a header, the names, and a tree for each
// function. GCC 12 to 15 read version 2. Version 3 adds a summary, each name's file, and a time.
#include "base/serial_numbers.h"
#include "formats/perfdata/writer_records.h"
#include "views/pgo/formats.h"

namespace bt::pgo {
namespace {

class GcovWriter {
 public:
  using FunctionName = analysis::pgo::FunctionName;
  using Instance = analysis::pgo::Instance;

  explicit GcovWriter(const analysis::pgo::GccCounts& counts)
      : functions_(counts.functions), version_(counts.has_file_names() ? 3 : 2) {}

  void write(TextBuffer& text) {
    constexpr u32 kMagic = 0x67636461;
    constexpr u32 kSummary = 0xa8000000;
    constexpr u32 kNames = 0xaa000000;
    constexpr u32 kFunctions = 0xac000000;
    constexpr u32 kModules = 0xae000000;

    names_({});  // GCC refuses any use of name 0
    trees_.put<u32>(functions_.size());
    for (const auto& [name, instance] : functions_) {
      trees_.put<u64>(instance.entries);
      if (version_ >= 3) trees_.put<u64>(0);  // when it first ran: unknown
      write_tree(name, instance);
    }

    perfdata::ByteWriter out;
    out.put<u32>(kMagic).put<u32>(version_).put<u32>(0);
    if (version_ >= 3) write_summary(out.put<u32>(kSummary));
    const auto section = [&](u32 tag, const perfdata::ByteWriter& body) {
      out.put<u32>(tag).put<u32>(body.size()).append(body.bytes());
    };
    section(kNames, names());
    section(kFunctions, trees_);
    section(kModules, perfdata::ByteWriter().put<u32>(0));
    text << as_text(out.bytes());
  }

 private:
  static u32 word_of(const analysis::pgo::Position& position) {
    return position.line << 16 | position.discriminator;
  }

  void write_tree(const FunctionName& name, const Instance& instance) {
    constexpr u32 kIndirectCallHistogram = 3;
    trees_.put<u32>(names_(name));
    trees_.put<u32>(instance.lines.size()).put<u32>(instance.inlined.size());
    for (const auto& [position, line] : instance.lines) {
      line_counts_.push_back(line.count);
      trees_.put<u32>(word_of(position)).put<u32>(line.targets.size()).put<u64>(line.count);
      for (const auto& [target, count] : line.targets)
        trees_.put<u32>(kIndirectCallHistogram).put<u64>(names_(target)).put<u64>(count);
    }
    for (const auto& [call, inlined] : instance.inlined) {
      trees_.put<u32>(word_of(call.first));
      write_tree(call.second, inlined);
    }
  }

  // For each cut-off, the busiest lines that make up that share of all: GCC calls them hot.
  void write_summary(perfdata::ByteWriter& out) {
    constexpr u32 kMillionths[] = {10000,  100000, 200000, 300000, 400000, 500000, 600000, 700000,
                                   800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999};
    std::ranges::sort(line_counts_, std::greater());
    u64 total = 0;
    for (const u64 count : line_counts_) total += count;
    u64 most_entries = 0;
    for (const auto& [name, instance] : functions_)
      most_entries = std::max(most_entries, instance.entries);
    out.put<u64>(total).put<u64>(line_counts_.empty() ? 0 : line_counts_[0]).put<u64>(most_entries);
    out.put<u64>(line_counts_.size()).put<u64>(functions_.size()).put<u64>(std::size(kMillionths));
    size_t lines = 0;
    double sum = 0;
    for (const u32 share : kMillionths) {
      for (; lines < line_counts_.size() && sum < static_cast<double>(total) * share / 1e6; ++lines)
        sum += static_cast<double>(line_counts_[lines]);
      out.put<u32>(share).put<u64>(lines ? line_counts_[lines - 1] : 0).put<u64>(lines);
    }
  }

  perfdata::ByteWriter names() const {
    perfdata::ByteWriter out;
    const auto put_text = [&](std::string_view text) {
      out.put<u32>(text.size() + 1).append(as_bytes(text)).zeros(1);
    };
    std::map<std::string_view, u32> files;
    std::map<std::string_view, u32> namesakes;
    for (const FunctionName& name : names_.values) {
      files[name.file];
      ++namesakes[name.symbol];
    }
    if (version_ >= 3) {
      out.put<u32>(files.size());
      for (u32 next = 0; auto& [file, number] : files) {
        number = next++;
        put_text(file);
      }
    }
    out.put<u32>(names_.values.size());
    for (const FunctionName& name : names_.values) {
      // A name has one file. Among names that differ in a suffix such as this, GCC goes by the
      // file.
      if (namesakes[name.symbol] > 1)
        put_text(fmt::format("{}.lto_priv.{}", name.symbol, files[name.file]));
      else
        put_text(name.symbol);
      if (version_ >= 3) out.put<u32>(files[name.file]);
    }
    return out;
  }

  const analysis::pgo::SourceCounts& functions_;
  const u32 version_;
  SerialNumbers<FunctionName> names_;
  std::vector<u64> line_counts_;
  perfdata::ByteWriter trees_;
};

}  // namespace

void write_gcov(const analysis::pgo::GccCounts& counts, TextBuffer& out) {
  GcovWriter(counts).write(out);
}

}  // namespace bt::pgo
