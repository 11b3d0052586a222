#include "common/natural_order.h"

#include <algorithm>

namespace culprit {
namespace {

bool starts_with_digit(std::string_view text) {
  return text[0] >= '0' && text[0] <= '9';
}

// Takes the leading digits off the text, and gives them without their leading zeros.
std::string_view take_number(std::string_view& text) {
  std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  return digits;
}

}  // namespace

bool natural_less(std::string_view a, std::string_view b) {
  std::string_view left = a;
  std::string_view right = b;
  while (!left.empty() && !right.empty()) {
    if (starts_with_digit(left) && starts_with_digit(right)) {
      const std::string_view first = take_number(left);
      const std::string_view second = take_number(right);
      if (first.size() != second.size()) return first.size() < second.size();
      if (first != second) return first < second;
    } else {
      if (left[0] != right[0]) return left[0] < right[0];
      left.remove_prefix(1);
      right.remove_prefix(1);
    }
  }
  // "n01" and "n1" are different names, and must not count as equal.
  return left.empty() && right.empty() ? a < b : left.empty();
}

}  // namespace culprit
