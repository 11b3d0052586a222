#include "perftest/payload.h"

#include <cstring>

namespace culprit {

std::uint32_t Secret::digest() const {
  std::uint32_t hash = 2166136261U;  // FNV-1a, which is the same in every build
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  return hash;
}

CULPRIT_WIDE_VECTORS void fill_payload(std::span<std::byte> data, std::uint32_t first) {
  auto* words = reinterpret_cast<std::uint32_t*>(data.data());
  const std::size_t count = data.size() / sizeof(*words);
#pragma omp simd
  for (std::size_t i = 0; i < count; ++i) words[i] = payload_word(first + i);
  if (const std::size_t rest = data.size() % sizeof(*words)) {
    const std::uint32_t last = payload_word(first + count);
    std::memcpy(words + count, &last, rest);
  }
}

CULPRIT_WIDE_VECTORS std::uint64_t count_wrong_words(std::span<const std::byte> data,
                                                     std::uint32_t first) {
  const auto* words = reinterpret_cast<const std::uint32_t*>(data.data());
  const std::size_t count = data.size() / sizeof(*words);
  std::uint32_t wrong = 0;
#pragma omp simd reduction(+ : wrong)
  for (std::size_t i = 0; i < count; ++i) wrong += words[i] != payload_word(first + i) ? 1 : 0;
  if (const std::size_t rest = data.size() % sizeof(*words)) {
    const std::uint32_t last = payload_word(first + count);
    if (std::memcmp(words + count, &last, rest) != 0) ++wrong;
  }
  return wrong;
}

}  // namespace culprit
