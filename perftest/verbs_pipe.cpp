#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <utility>

#include "perftest/failure.h"
#include "perftest/pipe.h"
#include "perftest/queue_pair.h"

namespace culprit {
namespace {

constexpr int kPipeDepth = 128;
constexpr Bytes kLargestPipeMessage = Bytes::kib(128);

MemoryRegion register_pages(const RdmaPort& port, std::span<std::byte> pages) {
  MemoryRegion region = port.device().try_register(pages.data(), {pages.size()});
  if (!region) port.device().fail_to("register " + format_size({pages.size()}));
  return region;
}

// The queue pair to one neighbour, with its own completion queue.
struct Neighbour {
  explicit Neighbour(const RdmaPort& port)
      : completions(port, 3 * kPipeDepth),
        pair(port, completions, completions, kPipeDepth, 2 * kPipeDepth) {}

  // Calls `take` with the value of each message that has come. Returns whether anything completed.
  template <typename Take>
  bool poll(Take take) {
    const auto ready = completions.poll(space);
    for (const ibv_wc& completion : ready) {
      if ((completion.opcode & IBV_WC_RECV) == 0) {
        --outstanding;
        continue;
      }
      pair.expect_note();
      take(ntohl(completion.imm_data));
    }
    return !ready.empty();
  }

  CompletionQueue completions;
  QueuePair pair;
  std::array<ibv_wc, 64> space{};
  int outstanding = 0;
};

// Data is written to the same place in the next member's buffer, with its length as immediate data.
class VerbsPipe final : public Pipe {
 public:
  VerbsPipe(RdmaPort port, const Secret& secret, const PipeShape& shape)
      : Pipe(port.name(), shape),
        port_(std::move(port)),
        password_(secret.digest()),
        out_region_(register_pages(port_, out())),
        in_region_(register_pages(port_, in())),
        previous_(port_),
        next_(port_),
        own_(RdmaAddress::of(port_, reinterpret_cast<std::uintptr_t>(in().data()), in_region_)) {
    own_.queue_pairs = {previous_.pair.number(), next_.pair.number()};
  }

  std::string offer() const override { return own_.text(); }

  void connect(const std::string& previous, const std::string& next,
               Deadline /*deadline*/) override {
    const RdmaAddress before = RdmaAddress::parse(previous);
    after_ = RdmaAddress::parse(next);
    previous_.pair.connect(own_, before, before.queue_pairs.back());
    next_.pair.connect(own_, after_, after_.queue_pairs.front());
  }

  Seconds spun() const override { return backoff_.spun(); }

 private:
  std::size_t transmit(std::span<const std::byte> data) override {
    // Not in connect(): a packet for a queue pair that is not ready yet would be lost.
    if (!std::exchange(greeted_, true)) {
      next_.pair.send_note(password_, 0);
      ++next_.outstanding;
    }
    const std::size_t largest = window().message_bytes(kLargestPipeMessage);
    std::size_t sent = 0;
    for (; sent < data.size() && next_.outstanding < kPipeDepth; ++next_.outstanding) {
      const auto message = data.subspan(sent, std::min(largest, data.size() - sent));
      write(message);
      sent += message.size();
    }
    return sent;
  }

  void write(std::span<const std::byte> message) {
    ibv_sge piece{reinterpret_cast<std::uintptr_t>(message.data()),
                  static_cast<std::uint32_t>(message.size()), out_region_->lkey};
    ibv_send_wr request{};
    request.sg_list = &piece;
    request.num_sge = 1;
    request.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    request.send_flags = IBV_SEND_SIGNALED;
    request.imm_data = htonl(piece.length);
    request.wr.rdma = {after_.buffer + (message.data() - out().data()), after_.buffer_key};
    next_.pair.post(request);
  }

  std::size_t receive(std::span<std::byte> /*room*/, Clock::time_point now) override {
    std::size_t bytes = 0;
    const bool any = previous_.poll([&](std::uint32_t value) {
      if (std::exchange(trusted_, true)) {
        bytes += value;
      } else if (value != password_) {
        fail(Status::error, "the peer on {} did not show this run's token", nic());
      }
    });
    if (any) backoff_.found_work(now);
    return bytes;
  }

  bool send_receipt(Receipt receipt) override {
    if (previous_.outstanding == kPipeDepth) return false;
    previous_.pair.send_note(receipt, 0);
    ++previous_.outstanding;
    return true;
  }

  void collect_receipts(Clock::time_point now) override {
    if (next_.poll([&](std::uint32_t receipt) { hear(receipt, now); })) backoff_.found_work(now);
  }

  void block(Interest /*interest*/, Deadline /*deadline*/) override {
    backoff_.wait(Clock::now(), slack());
  }

  RdmaPort port_;
  std::uint32_t password_;
  MemoryRegion out_region_;
  MemoryRegion in_region_;
  Neighbour previous_;
  Neighbour next_;
  RdmaAddress own_;
  RdmaAddress after_;
  Backoff backoff_;
  bool greeted_ = false;
  bool trusted_ = false;
};

}  // namespace

std::unique_ptr<Pipe> open_verbs_pipe(const RdmaPort& port, const Secret& secret,
                                      const PipeShape& shape) {
  return std::make_unique<VerbsPipe>(port, secret, shape);
}

}  // namespace culprit
