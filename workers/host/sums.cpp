#include "workers/host/sums.h"

#include <algorithm>

#include "perftest/payload.h"

namespace culprit {
namespace {

// Weights run from 1 to 7 and the pattern from 1 to 256, so sums are exact up to 16,000 members.
constexpr int kWeights = 7;

int weight_below(int member) {
  const int rest = member % kWeights;
  return member / kWeights * (kWeights * (kWeights + 1) / 2) + rest * (rest + 1) / 2;
}

inline float pattern_at(std::uint32_t index) {
  return static_cast<float>(static_cast<int>(payload_word(index) >> 24U) + 1);
}

}  // namespace

float weight_of(int first, int count, int members) {
  const int end = first + count;
  return static_cast<float>(weight_below(std::min(end, members)) - weight_below(first) +
                            weight_below(std::max(end - members, 0)));
}

CULPRIT_WIDE_VECTORS void write_input(std::span<float> out, std::uint32_t first, float weight) {
  float* target = out.data();
  const auto count = static_cast<int>(out.size());
#pragma omp simd
  for (int i = 0; i < count; ++i) target[i] = pattern_at(first + i) * weight;
}

CULPRIT_WIDE_VECTORS std::uint32_t check_and_add(std::span<const float> in, std::span<float> out,
                                                 std::uint32_t first, float expected_weight,
                                                 float own_weight) {
  const float* source = in.data();
  float* target = out.data();
  const auto count = static_cast<int>(in.size());
  std::uint32_t wrong = 0;
#pragma omp simd reduction(+ : wrong)
  for (int i = 0; i < count; ++i) {
    const float pattern = pattern_at(first + i);
    wrong += source[i] != pattern * expected_weight ? 1 : 0;
    target[i] = source[i] + pattern * own_weight;
  }
  return wrong;
}

}  // namespace culprit
