#pragma once

#include <cstdint>
#include <span>

namespace culprit {

// Each member's input is one pattern of small whole numbers, times that member's weight. Any sum
// of inputs is then exact in a float and known in advance, so every hop can check what it gets,
// and no buffer of the all-reduce's full size is needed.

// The summed weight of `count` members, from `first` on and round the ring.
float weight_of(int first, int count, int members);

// In both, `first` is the place in the pattern of the first element.
void write_input(std::span<float> out, std::uint32_t first, float weight);
// Sets `out` to `in` plus this member's input, and returns how many of `in` were not as expected.
std::uint32_t check_and_add(std::span<const float> in, std::span<float> out, std::uint32_t first,
                            float expected_weight, float own_weight);

}  // namespace culprit
