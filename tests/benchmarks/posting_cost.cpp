// The posting loop's own cost, against a verbs stand-in that completes each write at once.
// Prints the nanoseconds for each write, and how often the loop allocated memory.

#include <fmt/core.h>

#include <cstdlib>

#include "perftest/link_run.h"

namespace {
std::size_t allocations = 0;
}

// Not inlined, since GCC would then see free() meet new and call it a mismatch.
[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

int main() {
  using namespace culprit;
  constexpr std::uint64_t kWrites = 20'000'000;
  constexpr Bytes kMessage = Bytes::kib(64);
  RdmaDevices devices;
  const RdmaPort port(devices.open("null0"), 1, {});
  const Secret secret{"benchmark"};
  WriteEnd source(port, {.largest_message = kMessage}, allocate_host_buffer, secret);
  WriteEnd target(port, {.largest_message = kMessage}, allocate_host_buffer, secret);
  source.connect(target.address());
  target.connect(source.address());

  // What a short run allocates is set-up. Whatever a long one adds is the loop's.
  const auto allocations_in = [&](std::uint64_t writes) {
    const std::size_t before = allocations;
    run_writes(source, {.message = kMessage, .iterations = writes}, Seconds(10));
    return allocations - before;
  };
  allocations_in(1000);
  const std::size_t set_up = allocations_in(1000);
  const auto start = Clock::now();
  const std::size_t all = allocations_in(kWrites);
  fmt::print("{:.1f} {}\n", Seconds(Clock::now() - start).count() * 1e9 / kWrites, all - set_up);
}
