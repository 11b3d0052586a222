#include "common/units.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "common/errors.h"
#include "common/text.h"

namespace culprit {
namespace {

struct Quantity {
  double number = 0;
  int prefix = 0;  // 1 for K, 2 for M, and so on
  std::string_view unit;
};

std::optional<Quantity> split_quantity(std::string_view text) {
  text = trim(text);
  Quantity quantity;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), quantity.number);
  if (error != std::errc() || !std::isfinite(quantity.number) || quantity.number <= 0) return {};
  quantity.unit = trim(text.substr(end - text.data()));
  if (quantity.unit.empty()) return quantity;
  const auto prefix = std::string_view("kmgt").find(to_lower(quantity.unit.substr(0, 1)));
  if (prefix != std::string_view::npos) {
    quantity.prefix = static_cast<int>(prefix) + 1;
    quantity.unit.remove_prefix(1);
  }
  return quantity;
}

std::string three_digits(double value) {
  return value >= 99.95 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

std::string with_decimal_prefix(double giga, std::string_view unit) {
  if (giga >= 0.9995 || giga == 0) return fmt::format("{} G{}", three_digits(giga), unit);
  if (giga >= 0.9995e-3) return fmt::format("{} M{}", three_digits(giga * 1e3), unit);
  return fmt::format("{} k{}", three_digits(giga * 1e6), unit);
}

}  // namespace

Bandwidth parse_link_rate(std::string_view text) {
  constexpr double kLeastBits = 1e3;
  constexpr double kMostBits = 1e14;
  // A bare 400 could be Gb/s or Mb/s. From here up, a bare number can only be bit/s.
  constexpr double kLeastBareBits = 1e6;

  const auto quantity = split_quantity(text);
  const auto refuse = [&] {
    return BadInput(fmt::format(
        "{} is not a link rate. Give bit/s from 1K to 100T, such as 400G, 400Gb/s or 100M",
        quote(text)));
  };
  if (!quantity) throw refuse();
  if (is_one_of(quantity->unit, {"B", "B/s", "Bps", "B/sec"})) {
    const std::string_view prefix = std::array{"", "K", "M", "G", "T"}.at(quantity->prefix);
    throw BadInput(fmt::format("{0} is ambiguous: write {1:g}{3} if bits, or {2:g}{3} if bytes",
                               quote(text), quantity->number, quantity->number * 8, prefix));
  }
  if (!is_one_of(to_lower(quantity->unit), {"", "b", "b/s", "bps", "b/sec", "bit", "bits", "bit/s",
                                            "bits/s", "bit/sec", "be"})) {
    throw refuse();
  }
  if (quantity->prefix == 0 && quantity->number < kLeastBareBits) {
    throw BadInput(fmt::format("{0} is ambiguous: write {1:g}G for Gb/s, or {1:g}M for Mb/s",
                               quote(text), quantity->number));
  }
  const double bits = quantity->number * std::pow(1e3, quantity->prefix);
  if (bits < kLeastBits || bits > kMostBits) throw refuse();
  return Bandwidth::from_gbits(bits / 1e9);
}

Bytes parse_size(std::string_view text) {
  constexpr Bytes kLargest = Bytes::gib(1024);
  const auto quantity = split_quantity(text);
  const double bytes = quantity ? quantity->number * std::pow(1024.0, quantity->prefix) : 0;
  if (!quantity || !is_one_of(to_lower(quantity->unit), {"", "b", "i", "ib"}) || bytes < 1 ||
      bytes > static_cast<double>(kLargest.count)) {
    throw BadInput(fmt::format(
        "{} is not a size. Give bytes from 1 to 1T, such as 8, 64K, 8G or 1GiB", quote(text)));
  }
  return {static_cast<std::uint64_t>(bytes)};
}

std::string format_bits(Bandwidth rate) {
  return with_decimal_prefix(rate.gbits(), "b/s");
}

std::string format_bytes(Bandwidth rate) {
  return with_decimal_prefix(rate.gbytes(), "B/s");
}

std::string format_size(Bytes size) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  auto value = static_cast<double>(size.count);
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  return fmt::format("{} {}", three_digits(value), kUnits.at(unit));
}

}  // namespace culprit
