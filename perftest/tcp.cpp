#include "perftest/tcp.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <vector>

#include "common/text.h"
#include "perftest/failure.h"

namespace culprit {
namespace {

// Beyond this many silent connections the oldest is dropped, so they cannot use up descriptors.
constexpr std::size_t kMostCallers = 64;

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  // The port has the same place in both families.
  std::uint16_t port() { return ntohs(reinterpret_cast<sockaddr_in*>(&storage)->sin_port); }
  std::string host() {
    std::array<char, NI_MAXHOST> text{};
    ::getnameinfo(get(), size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    return text.data();
  }
};

// IPv4 is preferred where a name has both kinds of address.
SocketAddress resolve(const std::string& host, std::uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found)) {
    fail(Status::error, "cannot find the address of {}: {}", quote(host), ::gai_strerror(error));
  }
  const addrinfo* chosen = found;
  while (chosen->ai_family != AF_INET && chosen->ai_next != nullptr) chosen = chosen->ai_next;
  SocketAddress address{.size = chosen->ai_addrlen};
  std::memcpy(&address.storage, chosen->ai_addr, chosen->ai_addrlen);
  ::freeaddrinfo(found);
  return address;
}

SocketAddress local_address(const UniqueFd& socket) {
  SocketAddress address;
  ::getsockname(socket.get(), address.get(), &address.size);
  return address;
}

UniqueFd open_socket(const SocketAddress& address, int type = SOCK_STREAM) {
  UniqueFd socket(::socket(address.storage.ss_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) fail(Status::error, "cannot open a socket: {}", errno_text(errno));
  return socket;
}

void turn_on(const UniqueFd& socket, int level, int option) {
  const int on = 1;
  ::setsockopt(socket.get(), level, option, &on, sizeof(on));
}

// Before Linux 5.7 only root may do this.
bool bind_to_device(const UniqueFd& socket, const std::string& name) {
  return name.empty() ||
         ::setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, name.c_str(), name.size()) == 0;
}

// Where a socket cannot be tied to the NIC, the routes decide, and might test another NIC.
void require_route(const Interface& from, SocketAddress peer) {
  const UniqueFd probe = open_socket(peer, SOCK_DGRAM);
  if (::connect(probe.get(), peer.get(), peer.size) != 0) return;
  if (local_address(probe).host() == from.address) return;
  fail(Status::unsupported,
       "traffic to {} would not leave by {}, and this kernel lets only root bind a socket to a "
       "NIC. Run as root, or give each rail a subnet of its own.",
       peer.host(), from.name);
}

// A connection that has not yet shown the secret.
struct Caller {
  UniqueFd socket;
  std::string heard;

  // Reads no more than the secret's length, and hangs up on anything else.
  bool shows(const Secret& secret) {
    std::string piece(secret.text.size() - heard.size(), '\0');
    const ssize_t count = ::recv(socket.get(), piece.data(), piece.size(), 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    if (count > 0) heard.append(piece, 0, count);
    if (heard == secret.text) return true;
    if (count <= 0 || heard.size() == secret.text.size()) socket.reset();
    return false;
  }
};

}  // namespace

bool poll_until(std::span<pollfd> sockets, Deadline deadline) {
  using std::chrono::milliseconds;
  for (auto now = Clock::now(); now < deadline; now = Clock::now()) {
    const auto wait =
        std::min(std::chrono::ceil<milliseconds>(deadline - now), milliseconds(60000));
    if (::poll(sockets.data(), sockets.size(), static_cast<int>(wait.count())) > 0) return true;
  }
  return false;
}

TcpListener::TcpListener(Interface interface, PortRange ports) : interface_(std::move(interface)) {
  int error = 0;
  for (int port = ports.first; port <= std::max(ports.first, ports.last); ++port) {
    SocketAddress address = resolve(interface_.address, port);
    socket_ = open_socket(address);
    turn_on(socket_, SOL_SOCKET, SO_REUSEADDR);
    turn_on(socket_, IPPROTO_TCP, TCP_NODELAY);
    bind_to_device(socket_, interface_.name);
    if (::bind(socket_.get(), address.get(), address.size) == 0 &&
        ::listen(socket_.get(), SOMAXCONN) == 0) {
      port_ = local_address(socket_).port();
      return;
    }
    error = errno;
  }
  fail(Status::unsupported, "cannot listen on {}, {}: {}. Choose other ports.", interface_.address,
       ports.first < ports.last ? fmt::format("ports {} to {}", ports.first, ports.last)
                                : fmt::format("port {}", ports.first),
       errno_text(error));
}

UniqueFd TcpListener::accept(const Secret& secret, Deadline deadline) {
  std::deque<Caller> callers;
  std::vector<pollfd> watched;
  do {
    UniqueFd socket(::accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) callers.push_back({std::move(socket)});
    for (Caller& caller : callers) {
      if (caller.shows(secret)) return std::move(caller.socket);
    }
    std::erase_if(callers, [](const Caller& caller) { return !caller.socket; });
    if (callers.size() > kMostCallers) callers.pop_front();
    watched = {{socket_.get(), POLLIN}};
    for (const Caller& caller : callers) watched.push_back({caller.socket.get(), POLLIN});
  } while (poll_until(watched, deadline));
  fail(Status::timeout,
       "no peer reached {} port {} in time. Check both ports' cables, and any firewall.",
       interface_.address, port_);
}

UniqueFd connect_tcp(const Interface& from, const std::string& host, std::uint16_t port,
                     const Secret& secret, Deadline deadline) {
  SocketAddress peer = resolve(host, port);
  UniqueFd socket = open_socket(peer);
  turn_on(socket, IPPROTO_TCP, TCP_NODELAY);
  if (!bind_to_device(socket, from.name)) require_route(from, peer);

  int error = ::connect(socket.get(), peer.get(), peer.size) == 0 ? 0 : errno;
  if (error == EINPROGRESS) {
    pollfd watched{socket.get(), POLLOUT};
    socklen_t size = sizeof(error);
    error = ETIMEDOUT;
    if (poll_until({&watched, 1}, deadline)) {
      ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    }
  }
  // A new socket's buffer always has room for the secret.
  if (error == 0 &&
      ::send(socket.get(), secret.text.data(), secret.text.size(), MSG_NOSIGNAL) < 0) {
    error = errno;
  }
  if (error == 0) return socket;
  fail(error == ETIMEDOUT ? Status::timeout : Status::error,
       "cannot connect to {} port {}{}: {}. {}", printable(host), port,
       from.name.empty() ? "" : " from " + from.name, errno_text(error),
       error == ECONNREFUSED ? "Nothing listens there, or a firewall is in the way."
                             : "Check both ports' cables, and any firewall.");
}

}  // namespace culprit
