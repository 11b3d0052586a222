#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace culprit {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Deadline = Clock::time_point;

inline Deadline deadline_in(Seconds wait) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(wait);
}

struct Bytes {
  std::uint64_t count = 0;

  static constexpr Bytes kib(std::uint64_t n) { return {n << 10U}; }
  static constexpr Bytes mib(std::uint64_t n) { return {n << 20U}; }
  static constexpr Bytes gib(std::uint64_t n) { return {n << 30U}; }
  friend constexpr auto operator<=>(Bytes, Bytes) = default;
};

// A rate. It is made and read only in a named unit, so bits cannot pass for bytes.
class Bandwidth {
 public:
  constexpr Bandwidth() = default;
  static constexpr Bandwidth from_gbytes(double gbytes) { return Bandwidth(gbytes); }
  static constexpr Bandwidth from_gbits(double gbits) { return Bandwidth(gbits / 8); }

  constexpr double gbytes() const { return gbytes_; }  // 10^9 bytes a second
  constexpr double gbits() const { return gbytes_ * 8; }
  constexpr double bytes_per_second() const { return gbytes_ * 1e9; }

  friend constexpr auto operator<=>(Bandwidth, Bandwidth) = default;
  constexpr Bandwidth operator+(Bandwidth other) const {
    return Bandwidth(gbytes_ + other.gbytes_);
  }
  constexpr Bandwidth operator*(double factor) const { return Bandwidth(gbytes_ * factor); }
  constexpr Bandwidth operator/(double divisor) const { return Bandwidth(gbytes_ / divisor); }
  constexpr double operator/(Bandwidth other) const { return gbytes_ / other.gbytes_; }

 private:
  constexpr explicit Bandwidth(double gbytes) : gbytes_(gbytes) {}
  double gbytes_ = 0;
};

constexpr Bandwidth operator/(Bytes bytes, Seconds time) {
  return Bandwidth::from_gbytes(static_cast<double>(bytes.count) / 1e9 / time.count());
}

constexpr Seconds operator/(Bytes bytes, Bandwidth rate) {
  return Seconds(static_cast<double>(bytes.count) / rate.bytes_per_second());
}

// Each parser throws BadInput, with the forms that it takes.
Bandwidth parse_link_rate(std::string_view text);  // 400G, 400Gb/s, "400 Gbps", 100M
Bytes parse_size(std::string_view text);           // 8, 64K, 8G, 1GiB: binary, as in nccl-tests

std::string format_bits(Bandwidth rate);   // "400 Gb/s", "47.8 Mb/s": ports and writes
std::string format_bytes(Bandwidth rate);  // "368 GB/s", "23.9 MB/s": busbw
std::string format_size(Bytes size);       // "64 KiB"

}  // namespace culprit
