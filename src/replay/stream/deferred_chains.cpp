#include "replay/stream/deferred_chains.h"

namespace bt::stream {
namespace {

constexpr size_t kMostWaitingBytes = size_t{256} << 20;

struct CopiedRecord final : perfdata::Chunk {
  std::vector<u8> bytes;
};

}  // namespace

void DeferredChains::hold(Batch& batch, size_t first) {
  if (first == batch.items.size()) return;
  const auto sample = perfdata::Sample::parse(batch.items[first].record);
  const Words& chain = sample.call_chain;
  if (chain.size() < 2 || chain[chain.size() - 2] != perfdata::context::kUserDeferred) return;
  const u64 cookie = chain[chain.size() - 1];
  const std::span<Item> items = std::span(batch.items).subspan(first);
  if (const auto latest = latest_.find(sample.tid);
      latest != latest_.end() && latest->second->cookie == cookie) {
    for (Item& item : items) item.deferred_frames = &latest->second->addresses;
    batch.records.chunks.push_back(latest->second);
    return;
  }
  // Holding its chunk instead would keep all its neighbours in memory.
  const auto copy = std::make_shared<CopiedRecord>();
  copy->bytes.assign(items[0].record.bytes().begin(), items[0].record.bytes().end());
  for (Item& item : items) {
    item.record.data = copy->bytes.data();
    waiting_bytes_ += sizeof(Waiting) + item.record.size;
    waiting_[cookie].push_back({std::move(item), copy});
  }
  batch.items.resize(first);
  if (waiting_bytes_ > kMostWaitingBytes) give_up(batch);
}

void DeferredChains::complete(const perfdata::Record& record, process::Machine& machine,
                              Batch& batch) {
  ByteReader in = record.body();
  const auto frames = std::make_shared<Frames>();
  frames->cookie = in.read<u64>();
  const Words words = in.words(in.read<u64>());
  frames->addresses.resize(words.size());
  for (size_t i = 0; i < words.size(); ++i) frames->addresses[i] = words[i];
  const auto who = perfdata::SampleIdentity::parse(record);
  latest_[who.tid] = frames;
  const auto found = waiting_.extract(frames->cookie);
  if (!found) return;
  batch.records.chunks.push_back(frames);
  for (Waiting& waiting : found.mapped()) {
    waiting_bytes_ -= sizeof(Waiting) + waiting.item.record.size;
    // After an exec, the frames are those of the new program.
    if (who.pid > 0 && waiting.item.thread.exits == 0)
      waiting.item.thread.user = machine.view(who.pid, who.tid).user;
    waiting.item.deferred_frames = &frames->addresses;
    batch.items.push_back(std::move(waiting.item));
    batch.records.chunks.push_back(std::move(waiting.copy));
  }
}

bool DeferredChains::give_up(Batch& batch) {
  const size_t first = batch.items.size();
  for (auto& [cookie, samples] : std::exchange(waiting_, {})) {
    for (Waiting& waiting : samples) {
      batch.items.push_back(std::move(waiting.item));
      batch.records.chunks.push_back(std::move(waiting.copy));
    }
  }
  waiting_bytes_ = 0;
  std::stable_sort(batch.items.begin() + first, batch.items.end(),
                   [](const Item& a, const Item& b) { return a.record.time < b.record.time; });
  return batch.items.size() > first;
}

}  // namespace bt::stream
