#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace culprit {

// A YAML document as plain values, with aliases filled in.
struct YamlNode {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string key;  // in its parent, if that is a map
  std::string text;
  std::vector<YamlNode> children;  // in the order written
  int line = 1;
};

// Tabs count as spaces. Both throw BadInput, with the line's number, for a malformed file and for
// one past the limits on size, depth and values. `what` is as for read_text_file.
YamlNode parse_yaml(std::string_view text, const std::string& file_name);
YamlNode read_yaml_file(const std::filesystem::path& path, std::string_view what);

}  // namespace culprit
