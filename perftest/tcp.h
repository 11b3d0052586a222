#pragma once

#include <poll.h>

#include <cstdint>
#include <span>
#include <string>

#include "common/unique_fd.h"
#include "common/units.h"
#include "perftest/payload.h"

namespace culprit {

struct PortRange {
  std::uint16_t first = 0;  // 0 for any port
  std::uint16_t last = 0;
};

// Where a socket is bound. With no name, the kernel's routes choose the interface.
struct Interface {
  std::string name;
  std::string address;
};

// `nic` is a network interface, or an RDMA port that has one. Fails if it is missing or down.
Interface find_interface(const std::string& nic);

// False if the deadline came first.
bool poll_until(std::span<pollfd> sockets, Deadline deadline);

class TcpListener {
 public:
  TcpListener(Interface interface, PortRange ports);

  std::uint16_t port() const { return port_; }
  // The first connection that opens with the secret. Junk and idle connections have no effect.
  UniqueFd accept(const Secret& secret, Deadline deadline);

 private:
  Interface interface_;
  UniqueFd socket_;
  std::uint16_t port_ = 0;
};

// Connects, and shows the secret. Like accept(), it gives a non-blocking socket.
UniqueFd connect_tcp(const Interface& from, const std::string& host, std::uint16_t port,
                     const Secret& secret, Deadline deadline);

}  // namespace culprit
