// The Callgrind format, which KCachegrind and callgrind_annotate read: each instruction's own cost,
// and for each call all that was spent inside it.
#include <map>

#include "base/text.h"
#include "binary/symbols/object.h"
#include "views/export/formats.h"

namespace bt::exports {
namespace {

using profile::Frame;
using profile::Profile;

// Numbers the names of one kind. The first mention of each defines its number, which also keeps a
// name that starts with a parenthesis from being read as one.
class NameNumbers {
 public:
  std::string operator()(const std::string& name) {
    const auto [entry, is_new] = numbers_.try_emplace(name, numbers_.size() + 1);
    return fmt::format("({}){}{}", entry->second, is_new ? " " : "", is_new ? name : "");
  }

 private:
  absl::flat_hash_map<std::string, size_t> numbers_;
};

class CallgrindWriter {
 public:
  explicit CallgrindWriter(const Profile& profile)
      : profile_(profile), is_exact_(profile.event().attr.is_exact_count()) {
    std::map<Routine, std::vector<u32>> locations;
    for (u32 location = 0; location < profile.locations.size(); ++location)
      locations[routine_at(location)].push_back(location);
    routine_of_.resize(profile.locations.size());
    for (const auto& [routine, its_own] : locations) {
      for (const u32 location : its_own) routine_of_[location] = routines_.size();
      routines_.push_back(routine);
    }
    for (const profile::Stack& stack : profile.stacks) add(stack);
  }

  void write(WholeFile& file) {
    std::vector<std::pair<Key, Cost>> rows(costs_.begin(), costs_.end());
    std::ranges::sort(rows, {}, [this](const std::pair<Key, Cost>& row) {
      const auto& [location, callee] = row.first;
      return std::array<u64, 4>{routine_of_[location], profile_.places[location].address, callee,
                                row.second.period};
    });
    TextBuffer out;
    write_head(out);
    std::optional<u32> routine;
    std::string source;
    for (const auto& [key, cost] : rows) {
      const auto& [location, callee] = key;
      if (std::exchange(routine, routine_of_[location]) != routine_of_[location]) {
        const auto& [object, path, name] = routines_[*routine];
        out.print("\nob={}\nfl={}\nfn={}\n", objects_(object), files_(source = path), names_(name));
        file.drain(out);
      }
      const Frame& frame = profile_.frames_at(location).front();
      if (const std::string& path = profile_.texts[frame.path]; frame.line && path != source)
        out.print("{}={}\n", path == std::get<1>(routines_[*routine]) ? "fe" : "fi",
                  files_(source = path));
      if (callee != kOwn) {
        const auto& [object, path, name] = routines_[callee];
        out.print("cob={}\ncfi={}\ncfn={}\ncalls={} 0 0\n", objects_(object), files_(path),
                  names_(name), std::max<u64>(cost.calls, 1));
      }
      const u64 address =
          profile_.places[location].address - profile_.locations[location].is_return_address;
      out.print("{:#x} {} {}\n", address, frame.line, cost.period);
    }
    out.print("\ntotals: {}\n", total_);
    file.drain(out);
  }

 private:
  using Routine = std::tuple<std::string, std::string, std::string>;  // binary, file and name
  using Key = std::pair<u32, u32>;  // a location, and the routine that it calls
  static constexpr u32 kOwn = UINT32_MAX;

  struct Cost {
    u64 period = 0;
    u64 calls = 0;
    const profile::Stack* last_stack = nullptr;  // so that recursion counts once
  };

  Routine routine_at(u32 location) const {
    const Frame& frame = profile_.frames_at(location).back();
    const symbols::Object* object = profile_.locations[location].object;
    const bool has_path = frame.function && frame.function->path;
    return {object ? printable(object->identity().path) : "???",
            has_path ? profile_.texts[frame.function->path] : "???",
            frame.function ? profile_.texts[frame.label(true)] : profile_.unnamed(frame)};
  }

  void add(const profile::Stack& stack) {
    const Sequence locations = stack.locations();
    const u64 period = stack.weight().period;
    total_ += period;
    costs_[{locations[0], kOwn}].period += period;
    for (size_t i = 1; i < locations.size(); ++i) {
      Cost& cost = costs_[{locations[i], routine_of_[locations[i - 1]]}];
      if (std::exchange(cost.last_stack, &stack) != &stack) cost.period += period;
      // A function's first instruction runs once for each call.
      const profile::Place& place = profile_.places[locations[0]];
      if (is_exact_ && i == 1 && place.symbol && place.symbol_offset == 0) cost.calls += period;
    }
  }

  void write_head(TextBuffer& out) const {
    const perfdata::Event& event = profile_.event();
    out << "# callgrind format\nversion: 1\ncreator: backtrail-" BACKTRAIL_VERSION "\n";
    if (!profile_.inputs[0].command.empty()) out.print("cmd: {}\n", profile_.inputs[0].command);
    if (!is_exact_) out << "desc: Calls: not counted; each is given as 1\n";
    const bool counts_instructions = event.attr.type == perfdata::EventType::kHardware &&
                                     static_cast<u32>(event.attr.config) == 1;
    const std::string_view type = counts_instructions     ? "Ir"
                                  : event.attr.is_clock() ? "ns"
                                                          : "Events";
    out.print("positions: instr line\nevent: {0} : {1}\nevents: {0}\nsummary: {2}\n", type,
              event.name, total_);
  }

  const Profile& profile_;
  const bool is_exact_;
  std::vector<u32> routine_of_;    // by location
  std::vector<Routine> routines_;  // in order
  absl::flat_hash_map<Key, Cost> costs_;
  u64 total_ = 0;
  NameNumbers objects_;
  NameNumbers files_;
  NameNumbers names_;
};

}  // namespace

void write_callgrind(const Profile& profile, WholeFile& file) {
  CallgrindWriter(profile).write(file);
}

}  // namespace bt::exports
