#include "record/x86/lookahead/memory_copy.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

namespace bt::record {
namespace {

constexpr size_t kPage = 4096;

std::vector<u8> pattern(size_t size) {
  std::vector<u8> bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = i % 251 + i / kPage;
  return bytes;
}

u64 address_of(Bytes bytes) { return reinterpret_cast<u64>(bytes.data()); }

TEST(MemoryCopy, ALongReadKeepsEarlierWritesAndLeavesTheProcessAlone) {
  std::vector<u8> expected = pattern(3 * kPage);
  const MappedMemory pages = MappedMemory::copy_of(expected);
  ProcessMemory process(gettid());
  MemoryCopy copy;
  copy.reset(process, gettid());
  for (const size_t at : {3000U, 5000U, 8191U}) {
    ASSERT_TRUE(copy.write_integer(address_of(pages.bytes()) + at, 1, 0xff));
    expected[at] = 0xff;
  }
  std::vector<u8> found(expected.size() - 7);
  ASSERT_TRUE(copy.read(address_of(pages.bytes()) + 7, found));
  EXPECT_TRUE(std::ranges::equal(found, Bytes(expected).subspan(7)));
  EXPECT_TRUE(std::ranges::equal(pages.bytes(), pattern(3 * kPage)));
}

TEST(MemoryCopy, ReadsMoreFixedCodeThanItKeeps) {
  const std::vector<u8> expected = pattern(2000 * kPage);
  std::string path = (std::filesystem::current_path() / "code-XXXXXX").string();
  const FileDescriptor file(mkstemp(path.data()));
  ASSERT_TRUE(write_all(file.get(), expected));
  const MappedMemory code = MappedMemory::of_file(file.get(), expected.size(), path);
  EXPECT_EQ(mprotect(const_cast<u8*>(code.bytes().data()), expected.size(), PROT_READ | PROT_EXEC),
            0);
  ProcessMemory process(gettid());
  process.set_code_version(1);
  MemoryCopy copy;
  for (int look_ahead = 0; look_ahead < 3; ++look_ahead) {
    copy.reset(process, gettid());
    for (int pass = 0; pass < 2; ++pass) {
      std::vector<u8> found(expected.size());
      EXPECT_TRUE(copy.read(address_of(code.bytes()), found) && found == expected);
    }
    EXPECT_FALSE(copy.write_integer(address_of(code.bytes()), 1, 0));
  }
  unlink(path.c_str());
}

}  // namespace
}  // namespace bt::record
