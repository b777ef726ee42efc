#include "record/x86/branch_stacks/resume_guarantee.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/error.h"

namespace bt::record {
namespace {

using Ends = std::array<int, 2>;

std::array<FileDescriptor, 2> own(const Ends& ends) {
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

std::array<FileDescriptor, 2> make_socket_pair() {
  Ends ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail_errno("socketpair");
  return own(ends);
}

// One byte, with two file descriptors.
struct Message {
  Message() = default;
  Message(const Message&) = delete;

  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(Ends))] = {};
  msghdr header{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

void set_signalling(const std::array<FileDescriptor, 2>& pair, bool on) {
  for (const FileDescriptor& end : pair) fcntl(end.get(), F_SETFL, on ? O_ASYNC : 0);
}

}  // namespace

ResumeGuarantee::ResumeGuarantee(pid_t process) {
  const auto pair = make_socket_pair();
  auto [sender, holder] = make_socket_pair();
  Message message;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_len = CMSG_LEN(sizeof(Ends));
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  const Ends ends = {pair[0].get(), pair[1].get()};
  std::memcpy(CMSG_DATA(rights), ends.data(), sizeof ends);
  if (sendmsg(sender.get(), &message.header, 0) != 1) fail_errno("sendmsg");
  for (const int end : ends) {
    fcntl(end, F_SETOWN, process);
    fcntl(end, F_SETSIG, SIGCONT);
  }
  set_signalling(pair, true);
  holder_ = std::move(holder);
}

ResumeGuarantee::~ResumeGuarantee() {
  Message message;
  if (recvmsg(holder_.get(), &message.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != 1) return;
  const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  if (!rights || rights->cmsg_len != CMSG_LEN(sizeof(Ends))) return;
  Ends ends{};
  std::memcpy(ends.data(), CMSG_DATA(rights), sizeof ends);
  set_signalling(own(ends), false);
}

}  // namespace bt::record
