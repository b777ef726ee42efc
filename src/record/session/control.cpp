#include "record/session/control.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "base/error.h"
#include "base/text.h"

namespace bt::record {
namespace {

constexpr size_t kLongestCommand = 4096;

FileDescriptor open_channel(bool is_fifo, std::string_view name) {
  const std::optional<u64> number = parse_unsigned(name);
  if (!is_fifo && number.value_or(UINT64_MAX) > INT_MAX)
    fail("--control: '{}' is not a file descriptor", name);
  // For both reading and writing, so that opening does not wait and the other side may come and go.
  FileDescriptor fd(is_fifo ? open(std::string(name).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)
                            : fcntl(static_cast<int>(*number), F_DUPFD_CLOEXEC, 3));
  if (!fd) fail_errno(fmt::format("--control: {}", name));
  if (struct stat status{}; is_fifo && (fstat(fd.get(), &status) != 0 || !S_ISFIFO(status.st_mode)))
    fail("--control: {} is not a FIFO", name);
  return fd;
}

}  // namespace

ControlChannel::ControlChannel(std::string_view spec) {
  if (spec.empty()) return;
  const bool is_fifo = spec.starts_with("fifo:");
  const std::vector<std::string_view> names = split(spec.substr(spec.find(':') + 1), ",");
  if ((!is_fifo && !spec.starts_with("fd:")) || names.empty() || names.size() > 2)
    fail("--control: '{}' is not fifo:CTL[,ACK] or fd:CTL[,ACK]", spec);
  commands_ = open_channel(is_fifo, names[0]);
  if (names.size() == 2) answers_ = open_channel(is_fifo, names[1]);
}

std::optional<std::string> ControlChannel::next_command() {
  while (true) {
    if (const size_t end = unread_.find_first_of(std::string_view("\n\0", 2));
        end != unread_.npos) {
      std::string command(trim(std::string_view(unread_).substr(0, end)));
      unread_.erase(0, end + 1);
      if (!command.empty()) return command;
      continue;
    }
    pollfd source{commands_.get(), POLLIN, 0};
    if (!commands_ || poll(&source, 1, 0) <= 0) {
      // perf takes what has come for a whole command, so some programs send no line end.
      if (unread_.empty()) return std::nullopt;
      unread_ += '\n';
      continue;
    }
    std::array<char, 256> piece{};
    const ssize_t size = read(commands_.get(), piece.data(), piece.size());
    if (size <= 0) commands_ = FileDescriptor();
    unread_.append(piece.data(), std::max<ssize_t>(size, 0));
    if (unread_.size() > kLongestCommand) unread_ += '\n';
  }
}

// perf sends the NUL too, and some programs wait for it.
void ControlChannel::acknowledge() {
  if (answers_) write_all(answers_.get(), as_bytes(std::string_view("ack\n\0", 5)));
}

}  // namespace bt::record
