#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace culprit {

// The value that this share of the others lies below. There must be at least one.
template <typename Value>
Value quantile(std::vector<Value> values, double share) {
  const auto nth = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

template <typename Value>
Value median(std::vector<Value> values) {
  return quantile(std::move(values), 0.5);
}

}  // namespace culprit
