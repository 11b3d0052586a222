#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace culprit {

// Each member's input is one pattern times that member's weight. Any sum of inputs is then exact
// and known in advance, so every hop can check what it gets, and no buffer of the all-reduce's
// full size is needed.

// The summed weight of `count` members, from `first` on and round the ring.
std::uint32_t weight_of(int first, int count, int members);

// The arithmetic on one type of element. `first` is the place in the pattern of the first element.
struct Sums {
  static constexpr std::size_t kElementBytes = 4;

  void (*write_input)(std::span<std::byte> out, std::uint32_t first, std::uint32_t weight);
  // Sets `out` to `in` plus this member's input, and counts the elements of `in` that are wrong.
  std::uint32_t (*check_and_add)(std::span<const std::byte> in, std::span<std::byte> out,
                                 std::uint32_t first, std::uint32_t expected_weight,
                                 std::uint32_t own_weight);
};

// A diagnosis adds integers. They wrap round, so all 32 bits of the data can vary, while floats
// with exact sums keep their low bits at zero and would hide a bit that is stuck there.
extern const Sums kIntegerSums;
extern const Sums kFloatSums;

}  // namespace culprit
