#include "formats/archive/archive.h"

#include "base/error.h"
#include "formats/archive/tar.h"

namespace bt::archive {
namespace {

constexpr size_t kMaxMembers = 1 << 20;
constexpr size_t kMaxNameSize = 8192;
// Larger members go to an unnamed file, whose pages the system can reclaim.
constexpr size_t kLargestInMemory = size_t{32} << 20;

std::string without_dot(const std::string& name) {
  return name.starts_with("./") ? name.substr(2) : name;
}

}  // namespace

bool Archive::recognises(Bytes start) {
  return Frames::is_compressed(start) ||
         (!as_text(start).starts_with("PERF") && tar::has_magic(start));
}

Archive::Archive(std::shared_ptr<const MappedMemory> file) : frames_(std::move(file)) {
  read_members();
  if (members_.empty() && !is_whole_)
    fail("it is neither a recording nor an archive of one, or it is damaged at its start");
}

void Archive::read_members() {
  std::string long_name;
  tar::Block block;
  for (u64 offset = 0; offset + tar::kBlockSize <= frames_.size() && frames_.read(offset, block);) {
    is_whole_ = block == tar::Block{};
    const std::optional<tar::Header> header = tar::Header::parse(block);
    if (!header) return;
    const Member member{offset + tar::kBlockSize, header->size};
    const bool fits = member.size <= frames_.size() - member.offset;
    if (header->type == tar::Type::kLongName) {
      if (!fits || member.size > kMaxNameSize) return;
      long_name.resize(member.size);
      frames_.read(member.offset, {reinterpret_cast<u8*>(long_name.data()), long_name.size()});
      long_name.resize(std::min(long_name.size(), long_name.find('\0')));
    } else {
      const std::string name =
          without_dot(long_name.empty() ? header->name : std::exchange(long_name, ""));
      if (members_.size() == kMaxMembers) fail("it has more than {} members", kMaxMembers);
      if (header->type == tar::Type::kFile) members_.emplace(name, member);
      const auto target = members_.find(without_dot(header->link));
      if (header->type == tar::Type::kLink && target != members_.end())
        members_.emplace(name, target->second);
    }
    if (!fits) return;
    offset = member.offset + tar::padded(member.size);
  }
}

Archive::Content Archive::inflate(const Member& member) const {
  const u64 size = std::min(member.size, frames_.size() - member.offset);
  Content content{MappedMemory::anonymous(std::min<u64>(size, kLargestInMemory)),
                  size == member.size};
  if (size <= kLargestInMemory) {
    content.is_whole &= frames_.read(member.offset, content.memory.writable());
    return content;
  }
  constexpr std::string_view kName = "a temporary file";
  const FileDescriptor fd = create_unnamed_file();
  for (u64 done = 0; done < size; done += kLargestInMemory) {
    const std::span<u8> part =
        content.memory.writable().first(std::min<u64>(size - done, kLargestInMemory));
    content.is_whole &= frames_.read(member.offset + done, part);
    if (!write_all(fd.get(), part)) fail_errno(kName);
  }
  content.memory = MappedMemory::of_file(fd.get(), size, kName);
  return content;
}

const Archive::Content* Archive::content_of(std::string_view name) const {
  const auto member = members_.find(name);
  if (member == members_.end()) return nullptr;
  const std::scoped_lock lock(mutex_);
  auto found = contents_.find(member->second.offset);
  if (found == contents_.end())
    found = contents_.emplace(member->second.offset, inflate(member->second)).first;
  return &found->second;
}

std::optional<MappedMemory> Archive::read(std::string_view name) const {
  const Content* content = content_of(name);
  return content && content->is_whole ? std::optional(content->memory.borrow()) : std::nullopt;
}

std::optional<MappedMemory> Archive::salvage(std::string_view name) const {
  const Content* content = content_of(name);
  return content ? std::optional(content->memory.borrow()) : std::nullopt;
}

}  // namespace bt::archive
