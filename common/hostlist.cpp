#include "common/hostlist.h"

#include <fmt/core.h>

#include "common/errors.h"
#include "common/text.h"

namespace culprit {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kMostDigits = 15;

[[noreturn]] void refuse_hostlist(std::string_view list, std::string_view why) {
  throw BadInput(fmt::format("the host list {} {}", quote(list), why));
}

[[noreturn]] void refuse_too_many_hosts(std::string_view list) {
  refuse_hostlist(list, fmt::format("is over the limit of {} hosts", kMostHosts));
}

bool is_range_number(std::string_view text) {
  return !text.empty() && text.size() <= kMostDigits &&
         text.find_first_not_of(kDigits) == std::string_view::npos;
}

// What stands between two brackets: "001-004,007". Leading zeros set the width.
std::vector<std::string> expand_ranges(std::string_view ranges, std::string_view item) {
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ",")) {
    const auto dash = range.find('-');
    const auto low = trim(range.substr(0, dash));
    const auto high = dash == std::string_view::npos ? low : trim(range.substr(dash + 1));
    if (!is_range_number(low) || !is_range_number(high) ||
        parse_integer(low) > parse_integer(high)) {
      refuse_hostlist(item,
                      fmt::format("has {} where a range such as 01-16 belongs", quote(range)));
    }
    const long long first = *parse_integer(low);
    const long long last = *parse_integer(high);
    if (numbers.size() + (last - first) >= kMostHosts) refuse_too_many_hosts(item);
    for (long long n = first; n <= last; ++n)
      numbers.push_back(fmt::format("{:0{}}", n, low.size()));
  }
  if (numbers.empty()) refuse_hostlist(item, "has empty brackets");
  return numbers;
}

// Several brackets multiply, the rightmost fastest.
std::vector<std::string> expand_item(std::string_view item) {
  std::vector<std::string> names{""};
  for (std::string_view rest = item; !rest.empty();) {
    std::vector<std::string> endings;
    if (rest[0] == '[') {
      const auto close = rest.find(']');
      if (close == std::string_view::npos) refuse_hostlist(item, "has a '[' that is never closed");
      endings = expand_ranges(rest.substr(1, close - 1), item);
      rest.remove_prefix(close + 1);
    } else {
      endings.emplace_back(rest.substr(0, rest.find_first_of("[]")));
      if (endings[0].empty()) refuse_hostlist(item, "has a ']' that was never opened");
      rest.remove_prefix(endings[0].size());
    }
    if (names.size() * endings.size() > kMostHosts) refuse_too_many_hosts(item);
    if (names.back().size() + endings.back().size() > kLongestHostName) {
      refuse_hostlist(item, fmt::format("has a name of over {} characters", kLongestHostName));
    }
    if (endings.size() == 1) {
      for (std::string& name : names) name += endings[0];
      continue;
    }
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& ending : endings) longer.push_back(name + ending);
    }
    names = std::move(longer);
  }
  return names;
}

struct NumberedName {
  std::string_view prefix;
  std::string_view digits;  // empty if the name does not end in a usable number
};

NumberedName split_number(std::string_view name) {
  const std::size_t start = name.find_last_not_of(kDigits) + 1;
  if (!is_range_number(name.substr(start))) return {name, {}};
  return {name.substr(0, start), name.substr(start)};
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view list) {
  std::vector<std::string> names;
  std::size_t start = 0;
  bool in_brackets = false;
  for (std::size_t i = 0; i <= list.size(); ++i) {
    if (i < list.size()) {
      if (list[i] == '[' || list[i] == ']') in_brackets = list[i] == '[';
      if (in_brackets || std::string_view(", \t\n").find(list[i]) == std::string_view::npos)
        continue;
    }
    if (i > start) {
      for (std::string& name : expand_item(list.substr(start, i - start)))
        names.push_back(std::move(name));
      if (names.size() > kMostHosts) refuse_too_many_hosts(list);
    }
    start = i + 1;
  }
  return names;
}

std::string compress_hostlist(const std::vector<std::string>& names) {
  std::vector<std::string> items;
  for (std::size_t i = 0; i < names.size();) {
    const std::size_t start = i;
    const NumberedName head = split_number(names[i]);
    const auto digits_at = [&](std::size_t at) {
      const NumberedName name = at < names.size() ? split_number(names[at]) : NumberedName{};
      return name.prefix == head.prefix ? name.digits : std::string_view();
    };
    std::vector<std::string> ranges;
    while (!digits_at(i).empty()) {
      const std::string_view low = digits_at(i);
      std::string_view high = low;
      while (digits_at(++i) == fmt::format("{:0{}}", *parse_integer(high) + 1, low.size()))
        high = digits_at(i);
      ranges.push_back(low == high ? std::string(low) : fmt::format("{}-{}", low, high));
    }
    i = std::max(i, start + 1);
    items.push_back(i == start + 1 ? names[start]
                                   : fmt::format("{}[{}]", head.prefix, join(ranges, ",")));
  }
  return join(items, ",");
}

}  // namespace culprit
