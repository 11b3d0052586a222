#include "workers/host/sums.h"

#include <algorithm>
#include <type_traits>

#include "perftest/payload.h"

namespace culprit {
namespace {

// Weights run from 1 to 7 and a float's pattern from 1 to 256, so sums are exact up to 16,000
// members.
constexpr int kWeights = 7;

int weight_below(int member) {
  const int rest = member % kWeights;
  return member / kWeights * (kWeights * (kWeights + 1) / 2) + rest * (rest + 1) / 2;
}

template <typename Element>
Element pattern_at(std::uint32_t index) {
  if constexpr (std::is_integral_v<Element>) {
    return payload_word(index);
  } else {
    return static_cast<Element>(static_cast<int>(payload_word(index) >> 24U) + 1);
  }
}

template <typename Element>
CULPRIT_WIDE_VECTORS void write_input(std::span<std::byte> out, std::uint32_t first,
                                      std::uint32_t weight) {
  auto* target = reinterpret_cast<Element*>(out.data());
  const auto count = static_cast<int>(out.size() / sizeof(Element));
  const auto own = static_cast<Element>(weight);
#pragma omp simd
  for (int i = 0; i < count; ++i) target[i] = pattern_at<Element>(first + i) * own;
}

template <typename Element>
CULPRIT_WIDE_VECTORS std::uint32_t check_and_add(std::span<const std::byte> in,
                                                 std::span<std::byte> out, std::uint32_t first,
                                                 std::uint32_t expected_weight,
                                                 std::uint32_t own_weight) {
  const auto* source = reinterpret_cast<const Element*>(in.data());
  auto* target = reinterpret_cast<Element*>(out.data());
  const auto count = static_cast<int>(in.size() / sizeof(Element));
  const auto expected = static_cast<Element>(expected_weight);
  const auto own = static_cast<Element>(own_weight);
  std::uint32_t wrong = 0;
#pragma omp simd reduction(+ : wrong)
  for (int i = 0; i < count; ++i) {
    const auto pattern = pattern_at<Element>(first + i);
    wrong += source[i] != pattern * expected ? 1 : 0;
    target[i] = source[i] + pattern * own;
  }
  return wrong;
}

}  // namespace

std::uint32_t weight_of(int first, int count, int members) {
  const int end = first + count;
  return weight_below(std::min(end, members)) - weight_below(first) +
         weight_below(std::max(end - members, 0));
}

const Sums kIntegerSums{write_input<std::uint32_t>, check_and_add<std::uint32_t>};
const Sums kFloatSums{write_input<float>, check_and_add<float>};

}  // namespace culprit
