#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace culprit {

// Markup. Text becomes markup only by being escaped, so a node called <script> stays a name.
class Html {
 public:
  Html() = default;
  static Html text(std::string_view text);
  static Html trusted(std::string markup);

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  const std::string& str() const { return markup_; }
  bool empty() const { return markup_.empty(); }

 private:
  std::string markup_;
};

template <typename Value>
auto as_markup(const Value& value) {
  if constexpr (std::is_arithmetic_v<Value>) {
    return value;
  } else if constexpr (std::is_same_v<Value, Html>) {
    return std::string_view(value.str());
  } else {
    return std::string(Html::text(value).str());
  }
}

// Like fmt::format. Every argument is escaped, unless it is Html already.
template <typename... Values>
Html html(fmt::format_string<decltype(as_markup(std::declval<const Values&>()))...> pattern,
          const Values&... values) {
  return Html::trusted(fmt::format(pattern, as_markup(values)...));
}

// A whole document: one file, with no script and nothing to fetch.
std::string html_page(std::string_view title, const Html& body);

// Nothing, if the content is empty.
Html html_section(std::string_view id, std::string_view heading, const Html& content);
// A large figure with a caption under it.
Html html_tile(std::string_view figure, std::string_view caption);

}  // namespace culprit
