// The waits are those of signal(7), "Interruption of system calls and library functions by stop
// signals", and io_uring's.
#include "record/x86/ptrace/blocking_call.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "base/file.h"
#include "base/text.h"
#include "record/session/target/procfs.h"

namespace bt::record {

struct BlockingCall::Kind {
  enum Timeout : u8 { kNone, kMilliseconds, kTimespec, kRing, kReceiving, kSending };
  // Where its bytes are: in argument `data`, with their number in the next.
  enum Layout : u8 { kNoData, kBuffer, kCountOnly, kVector, kMessage };

  u64 number;
  Timeout timeout;
  u8 timeout_argument = 0;
  i64 result_after_timeout = -EAGAIN;
  Layout layout = kNoData;
  u8 data = 1;
  u8 flags = 0;  // the argument with MSG_*, if not 0

  bool is_on_file() const { return timeout >= kReceiving; }
};

namespace {

using std::chrono::nanoseconds;

constexpr u64 kMostBytesInOneCall = 0x7ffff000;  // write(2)
constexpr u64 kEpollPwait2 = 441;                // newer than some C libraries

nanoseconds duration_of(u64 seconds, u64 nanos) {
  return std::chrono::seconds(std::min<u64>(seconds, INT_MAX)) + nanoseconds(nanos);
}

std::optional<nanoseconds> read_timespec(const Tracee& thread, u64 address) {
  const auto seconds = thread.read_word(address);
  const auto nanos = thread.read_word(address + 8);
  return address && seconds && nanos ? std::optional(duration_of(*seconds, *nanos)) : std::nullopt;
}

// io_uring_enter(2): with IORING_ENTER_EXT_ARG, the third word of `arg` points at the time-out. A
// restart does not put off one that is absolute.
std::optional<nanoseconds> read_ring_timeout(const Tracee& thread, const CallArguments& arguments) {
  constexpr u64 kExtendedArgument = 1 << 3;
  constexpr u64 kAbsoluteOrRegistered = 3 << 5;
  if ((arguments[3] & (kExtendedArgument | kAbsoluteOrRegistered)) != kExtendedArgument) return {};
  return read_timespec(thread, thread.read_word(arguments[4] + 16).value_or(0));
}

FileDescriptor borrow_file(pid_t thread, int fd) {
  const FileDescriptor process(
      static_cast<int>(syscall(SYS_pidfd_open, TaskStatus(thread).process(), 0)));
  return FileDescriptor(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), fd, 0)));
}

template <class Value>
Value socket_option(const FileDescriptor& socket, int name) {
  Value value{};
  socklen_t size = sizeof value;
  getsockopt(socket.get(), SOL_SOCKET, name, &value, &size);
  return value;
}

bool blocks(pid_t thread, int fd) {
  const auto info = read_regular_file(fmt::format("/proc/{}/fdinfo/{}", thread, fd));
  return info && !(parse_unsigned(value_of(*info, "flags"), 8).value_or(O_NONBLOCK) & O_NONBLOCK);
}

}  // namespace

const BlockingCall::Kind* BlockingCall::kind_of(u64 number) {
  using enum Kind::Timeout;
  using enum Kind::Layout;
  static constexpr Kind kKinds[] = {
      {SYS_read, kReceiving, 0, -EAGAIN, kBuffer},
      {SYS_write, kSending, 0, -EAGAIN, kBuffer},
      {SYS_readv, kReceiving},
      {SYS_writev, kSending, 0, -EAGAIN, kVector},
      {SYS_recvfrom, kReceiving, 0, -EAGAIN, kBuffer, 1, 3},
      {SYS_sendto, kSending, 0, -EAGAIN, kBuffer, 1, 3},
      {SYS_recvmsg, kReceiving, 0, -EAGAIN, kMessage, 1, 2},
      {SYS_sendmsg, kSending, 0, -EAGAIN, kMessage, 1, 2},
      {SYS_sendfile, kSending, 0, -EAGAIN, kCountOnly, 2},
      {SYS_recvmmsg, kReceiving},
      {SYS_sendmmsg, kSending},
      {SYS_preadv2, kReceiving},
      {SYS_pwritev2, kSending},
      {SYS_accept, kReceiving},
      {SYS_accept4, kReceiving},
      {SYS_connect, kSending},
      {SYS_getrandom, kNone, 0, 0, kBuffer, 0},
      {SYS_epoll_wait, kMilliseconds, 3, 0},
      {SYS_epoll_pwait, kMilliseconds, 3, 0},
      {kEpollPwait2, kTimespec, 3, 0},
      {SYS_rt_sigtimedwait, kTimespec, 2},
      {SYS_semop, kNone},
      {SYS_semtimedop, kTimespec, 3},
      {SYS_io_getevents, kTimespec, 4, 0},
      {SYS_io_uring_enter, kRing, 0, -ETIME},
  };
  const Kind* kind = std::ranges::find(kKinds, number, &Kind::number);
  return kind == std::end(kKinds) ? nullptr : kind;
}

bool BlockingCall::is_possible(u64 number) { return kind_of(number) != nullptr; }

std::optional<BlockingCall> BlockingCall::cut_short(const Tracee& thread, const Registers& exit) {
  const auto result = static_cast<i64>(exit.rax);
  const bool has_failed = result == -EINTR;
  BlockingCall call;
  call.kind_ = is_64_bit(exit) && (has_failed || result > 0) ? kind_of(exit.orig_rax) : nullptr;
  if (!call.kind_) return std::nullopt;
  const Kind& kind = *call.kind_;
  const CallArguments arguments = call_arguments(exit);
  call.result_after_timeout_ = kind.result_after_timeout;
  call.read_buffers(thread, arguments);
  const auto is_unfinished = [&] { return has_failed || static_cast<u64>(result) < call.size_; };
  if (!is_unfinished()) return std::nullopt;

  const u64 timeout = arguments[kind.timeout_argument];
  if (kind.timeout == Kind::kMilliseconds && static_cast<i32>(timeout) >= 0)
    call.timeout_ = std::chrono::milliseconds(static_cast<i32>(timeout));
  if (kind.timeout == Kind::kTimespec) call.timeout_ = read_timespec(thread, timeout);
  if (kind.timeout == Kind::kRing) call.timeout_ = read_ring_timeout(thread, arguments);
  if (kind.is_on_file() && !call.examine_file(thread, arguments, has_failed)) return std::nullopt;
  return is_unfinished() ? std::optional(call) : std::nullopt;
}

void BlockingCall::read_buffers(const Tracee& thread, const CallArguments& arguments) {
  const auto word = [&](u64 address) { return thread.read_word(address).value_or(0); };
  u64 list = arguments[kind_->data];
  u64 count = arguments[kind_->data + 1];
  if (kind_->layout == Kind::kBuffer || kind_->layout == Kind::kCountOnly) size_ = count;
  if (kind_->layout == Kind::kMessage) {
    count = word(list + offsetof(msghdr, msg_iovlen));
    list = word(list + offsetof(msghdr, msg_iov));
  }
  for (u64 i = 0; kind_->layout >= Kind::kVector && i < std::min<u64>(count, IOV_MAX); ++i) {
    buffers_.push_back({word(list + i * sizeof(iovec)), word(list + i * sizeof(iovec) + 8)});
    size_ += buffers_.back().size;
  }
  size_ = std::min(size_, kMostBytesInOneCall);
}

// False if the call is over. Only on a socket does one fail with EINTR, or have a time-out.
bool BlockingCall::examine_file(const Tracee& thread, const CallArguments& arguments,
                                bool has_failed) {
  constexpr unsigned kMemoryDevices = 1;  // /dev/zero and /dev/urandom fill any buffer
  const auto fd = static_cast<int>(arguments[0]);
  const bool sends = kind_->timeout == Kind::kSending;
  const u64 flags = kind_->flags ? arguments[kind_->flags] : 0;
  struct stat file {};
  if (stat(fmt::format("/proc/{}/fd/{}", thread.id(), fd).c_str(), &file) != 0) return false;
  if (!S_ISSOCK(file.st_mode)) {
    const bool is_device = S_ISCHR(file.st_mode);
    if (has_failed || !sends)
      return !has_failed && is_device && major(file.st_rdev) == kMemoryDevices;
    return (is_device || S_ISFIFO(file.st_mode)) && blocks(thread.id(), fd);
  }

  if (!sends && (flags & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL) size_ = 0;
  if ((!has_failed && !size_) || flags & MSG_DONTWAIT || !blocks(thread.id(), fd)) return false;
  const FileDescriptor socket = borrow_file(thread.id(), fd);
  // Another try would take the error that the program's next call should get.
  pollfd state{socket.get(), 0, 0};
  if (socket_option<int>(socket, SO_TYPE) != SOCK_STREAM || poll(&state, 1, 0) > 0) size_ = 0;
  const auto limit = socket_option<timeval>(socket, sends ? SO_SNDTIMEO : SO_RCVTIMEO);
  if (limit.tv_sec || limit.tv_usec) timeout_ = duration_of(limit.tv_sec, limit.tv_usec * 1000);
  if (kind_->number == SYS_connect && socket_option<int>(socket, SO_DOMAIN) != AF_UNIX)
    result_after_timeout_ = -EINPROGRESS;
  return true;
}

// The program's memory is never written, so a list goes on as one call for each of its buffers.
void BlockingCall::skip(u64 done, Registers& registers) const {
  if (done == 0) return;
  CallArguments arguments = call_arguments(registers);
  if (kind_->layout < Kind::kVector) {
    if (kind_->layout == Kind::kBuffer) arguments[kind_->data] += done;
    arguments[kind_->data + 1] = size_ - done;
    return set_call_arguments(registers, arguments);
  }
  auto buffer = buffers_.begin();
  for (; done >= buffer->size; ++buffer) done -= buffer->size;
  registers.orig_rax = kind_->number == SYS_writev    ? SYS_write
                       : kind_->number == SYS_sendmsg ? SYS_sendto
                                                      : SYS_recvfrom;
  set_call_arguments(registers, {arguments[0], buffer->address + done, buffer->size - done,
                                 kind_->flags ? arguments[kind_->flags] : 0});
}

}  // namespace bt::record
