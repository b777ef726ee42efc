#include "replay/unwind/unwinder.h"

#include <absl/container/flat_hash_map.h>
#include <elf.h>

#include <map>

#include "base/fast_memory.h"
#include "base/parallel.h"
#include "binary/symbols/generated_code.h"
#include "binary/symbols/object.h"
#include "replay/unwind/object_rules.h"

namespace bt::unwind {
namespace {

// `rule` is that of the AArch64 instruction at `address`, or null.
bool lacks_frame_record(const FrameRule* rule, const symbols::Object& object, u64 address) {
  const symbols::ElfFile* binary = object.files().binary;
  if (!binary) return false;
  if (!rule) {
    const symbols::ElfSection* stubs = binary->section(".plt");
    return stubs && address - stubs->address < stubs->size;
  }
  if (rule->is_signal_frame) return false;
  const auto link =
      std::ranges::find(rule->registers, perfdata::kArmLinkRegister, &RegisterRule::number);
  if (link == rule->registers.end() || link->kind == RegisterRule::Kind::kUnchanged) return true;
  // The record is stored but x29 is yet to point at it, or it has been popped already.
  const Bytes code = binary->loaded_at(address);
  const u32 instruction = code.size() >= 4 ? load<u32>(code.data()) : 0;
  const bool sets_frame_pointer = (instruction & 0xff8003ff) == 0x910003fd;
  return link->kind != RegisterRule::Kind::kUndefined &&
         (sets_frame_pointer || instruction == 0xd65f03c0);
}

Site site_in_dump(const symbols::JitDump& dump, u64 offset, bool is_return_address,
                  RulePool& pool) {
  const symbols::Symbol* function = dump.function_at(offset - is_return_address);
  if (!function) return {.kind = Site::Kind::kCode};
  const u64 size = function->end - function->start;
  const auto code = [&](u64 at) {
    return at - function->start < size ? dump.code_at(at) : Bytes();
  };
  return make_site({dump.machine(), code, offset, is_return_address, kMostStepsInGeneratedCode},
                   generated_rule_at(dump.eh_frame_of(*function), size,
                                     offset - is_return_address - function->start),
                   pool);
}

}  // namespace

// Reading a rule takes microseconds and using it nanoseconds, so each thread keeps those it met.
class Unwinder::Sites {
 public:
  Site find(unsigned thread, const symbols::Object& object, u64 offset, bool is_return_address) {
    Cache& cache = caches_[thread];
    const auto [entry, is_new] =
        cache.by_place.try_emplace(std::pair(&object, 2 * offset + is_return_address));
    if (!is_new) return entry->second;
    if (const symbols::JitDump* dump = object.jit_dump())
      return entry->second = site_in_dump(*dump, offset, is_return_address, cache.rules);
    const u64 address = object.address_of(offset - is_return_address) + is_return_address;
    return entry->second = rules_of(object).site_at(address, is_return_address, cache.rules);
  }

  const ObjectRules& rules_of(const symbols::Object& object) {
    object.files();  // slow, so not under the lock
    const std::scoped_lock lock(mutex_);
    return objects_.try_emplace(&object, object).first->second;
  }

 private:
  struct alignas(kCacheLine) Cache {
    absl::flat_hash_map<std::pair<const symbols::Object*, u64>, Site> by_place;
    RulePool rules;
  };

  std::vector<Cache> caches_{thread_count()};
  std::mutex mutex_;
  std::map<const symbols::Object*, ObjectRules> objects_;
};

class Unwinder::RecordedCode final : public CodeMap {
 public:
  RecordedCode(Sites& sites, process::AddressSpace space) : sites_(sites), space_(space) {}

  Site site_at(u64 address, bool is_return_address) override {
    const u64 inside = address - is_return_address;
    if (!last_ || !last_->contains(inside) || space_.has_overlay()) last_ = space_.find(inside);
    if (!last_ || !last_->executable) return {};
    return sites_.find(thread_, *last_->object, last_->offset_of(address), is_return_address);
  }

  bool is_outermost(u64 address) override {
    const process::Mapping* mapping = space_.find(address);
    return mapping && mapping->object->files().binary &&
           sites_.rules_of(*mapping->object)
               .is_outermost(mapping->object->address_of(mapping->offset_of(address)));
  }

  bool may_be_same_stack(u64 stack_pointer, u64 address) override {
    const process::Mapping* memory = space_.find(stack_pointer);
    return memory ? memory->contains(address) && address >= stack_pointer
                  : CodeMap::may_be_same_stack(stack_pointer, address);
  }

 private:
  Sites& sites_;
  process::AddressSpace space_;
  const process::Mapping* last_ = nullptr;
  unsigned thread_ = thread_index();
};

Unwinder::Unwinder(u16 machine) : machine_(machine), sites_(std::make_unique<Sites>()) {}

Unwinder::~Unwinder() = default;

bool Unwinder::supports(u16 machine) { return machine == EM_X86_64 || machine == EM_AARCH64; }

std::optional<u64> Unwinder::caller_in_link_register(const perfdata::Sample& sample,
                                                     process::AddressSpace space,
                                                     u64 address) const {
  const process::Mapping* mapping = space.find(address);
  const std::optional<u64> link = sample.user_registers.get(perfdata::kArmLinkRegister);
  if (!mapping || !link) return std::nullopt;
  const symbols::Object& object = *mapping->object;
  if (!object.files().binary || object.files().binary->machine() != EM_AARCH64) return std::nullopt;
  const u64 offset = mapping->offset_of(address);
  if (!lacks_frame_record(sites_->find(thread_index(), object, offset, false).rule, object,
                          object.address_of(offset)))
    return std::nullopt;
  const process::Mapping* caller = space.find(*link & kArmAddressMask);
  return caller && caller->executable ? std::optional(*link & kArmAddressMask) : std::nullopt;
}

StackEnd Unwinder::unwind(const perfdata::Sample& sample, process::AddressSpace space,
                          size_t most_frames, std::vector<UnwoundFrame>& frames) const {
  RecordedCode code(*sites_, space);
  return walk_stack(sample, machine_, code, most_frames, frames);
}

}  // namespace bt::unwind
