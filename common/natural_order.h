#pragma once

#include <string_view>

namespace culprit {

// Orders runs of digits by their value, so that mlx5_2 comes before mlx5_10.
bool natural_less(std::string_view a, std::string_view b);

struct NaturalOrder {
  using is_transparent = void;
  bool operator()(std::string_view a, std::string_view b) const { return natural_less(a, b); }
};

}  // namespace culprit
