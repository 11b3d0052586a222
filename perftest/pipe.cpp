#include "perftest/pipe.h"

#include <algorithm>

#include "perftest/failure.h"

namespace culprit {
namespace {

// Well under the smallest window, so that a sender never waits for a receipt that is not yet due.
constexpr std::uint64_t kReceiptUnit = Window::kSmallest / 4;
// Data is handled in pieces that stay in a core's cache between arriving and leaving.
constexpr std::uint64_t kLargestPiece = Bytes::kib(256).count;

// The part of [from, to) of a stream that lies in one piece in its circular buffer.
std::span<std::byte> piece_of(std::span<std::byte> buffer, std::uint64_t from, std::uint64_t to) {
  if (buffer.empty() || to <= from) return {};
  const std::uint64_t offset = from % buffer.size();
  return buffer.subspan(offset, std::min({to - from, buffer.size() - offset, kLargestPiece}));
}

}  // namespace

Pipe::Pipe(std::string nic, const PipeShape& shape)
    : nic_(std::move(nic)),
      shape_(shape),
      window_(shape.trial_duration),
      out_(shape.sends ? shape.capacity : Bytes{}),
      in_(shape.receives ? shape.capacity : Bytes{}) {}

std::span<std::byte> Pipe::room() const {
  return piece_of(out(), committed_, delivered_ + out().size());
}

std::span<const std::byte> Pipe::unread() const {
  return piece_of(in(), consumed_, arrived_ - arrived_ % sizeof(std::uint32_t));
}

std::span<const std::byte> Pipe::sendable() const {
  return piece_of(out(), sent_, std::min(committed_, delivered_ + window_.bytes()));
}

bool Pipe::pump(Clock::time_point now) {
  const auto progress = [this] { return sent_ + delivered_ + arrived_ + signals_heard_; };
  const std::uint64_t before = progress();
  if (shape_.sends) {
    collect_receipts(now);
    if (const auto data = sendable(); !data.empty()) sent_ += transmit(data);
  }
  if (shape_.receives) {
    send_receipts();
    const auto space = piece_of(in(), arrived_, consumed_ + in().size());
    if (!space.empty()) arrived_ += receive(space, now);
  }
  return progress() != before;
}

void Pipe::hear(Receipt receipt, Clock::time_point now) {
  if (receipt == 0) ++signals_heard_;
  delivered_ += receipt * kReceiptUnit;
  window_.add_delivered(now, receipt * kReceiptUnit);
}

bool Pipe::owes_receipts() const {
  return signals_due_ > 0 || consumed_ - receipted_ >= kReceiptUnit;
}

void Pipe::send_receipts() {
  while (signals_due_ > 0 && send_receipt(0)) --signals_due_;
  const std::uint64_t units =
      std::min<std::uint64_t>((consumed_ - receipted_) / kReceiptUnit, kFiller - 1);
  if (units > 0 && send_receipt(units)) receipted_ += units * kReceiptUnit;
}

void Pipe::wait(Deadline deadline, bool for_signal) {
  if (Clock::now() >= deadline) {
    fail(Status::timeout,
         "traffic on {} stalled, after {} was delivered and {} received. A port or a peer has "
         "stopped passing data.",
         nic_, format_size({delivered_}), format_size({arrived_}));
  }
  const bool can_send = !sendable().empty();
  const bool held_back = shape_.sends && ((sent_ < committed_ && !can_send) || room().empty());
  // Nothing wakes this thread when a receipt that found no room can go, so it looks again soon.
  if (owes_receipts()) deadline = std::min(deadline, deadline_in(std::chrono::milliseconds(1)));
  block({.sending = can_send, .receipts = held_back || for_signal}, deadline);
}

void Pipe::flush(Deadline deadline, bool data_too) {
  const auto pending = [&] { return owes_receipts() || (data_too && sent_ < committed_); };
  while (pending()) {
    if (!pump(Clock::now()) && pending()) wait(deadline);
  }
}

}  // namespace culprit
