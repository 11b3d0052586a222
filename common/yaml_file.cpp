#include "common/yaml_file.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <optional>
#include <sstream>

#include "common/errors.h"
#include "common/text.h"
#include "common/text_file.h"

namespace culprit {
namespace {

constexpr Bytes kLargestYamlFile = Bytes::kib(256);
constexpr std::size_t kDeepestYaml = 16;
// Counted with each alias written out, since a few lines of aliases can stand for billions.
constexpr std::size_t kMostYamlValues = 50'000;
constexpr Bytes kMostYamlText = Bytes::mib(4);

// YAML forbids tabs as indentation, and editors put them there all the same.
std::string without_tabs(std::string_view text) {
  std::string spaced;
  bool in_indent = true;
  for (const char c : text) {
    spaced.append(c == '\t' && in_indent ? 4 : 1, c == '\t' ? ' ' : c);
    in_indent = c == '\n' || (in_indent && (c == ' ' || c == '\t'));
  }
  return spaced;
}

class YamlBuilder : public YAML::EventHandler {
 public:
  YamlNode release() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override { count(mark, {}, 0); }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(begin(mark, YamlNode::Kind::null, ""), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    add(begin(mark, YamlNode::Kind::scalar, value), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YAML::ParserException(mark, "an alias is inside its anchor");
    count(mark, found->second, open_.size());
    add(found->second, 0);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({begin(mark, YamlNode::Kind::list, ""), anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({begin(mark, YamlNode::Kind::map, ""), anchor});
  }
  void OnSequenceEnd() override { OnMapEnd(); }
  void OnMapEnd() override {
    Unfinished done = std::move(open_.back());
    open_.pop_back();
    add(std::move(done.node), done.anchor);
  }

 private:
  struct Unfinished {
    YamlNode node;
    YAML::anchor_t anchor = 0;
    std::optional<YamlNode> key;  // whose value comes next
  };

  YamlNode begin(const YAML::Mark& mark, YamlNode::Kind kind, const std::string& text) {
    YamlNode node{.kind = kind, .text = text, .line = mark.line + 1};
    mark_ = mark;
    count(mark, node, open_.size());
    return node;
  }

  void count(const YAML::Mark& mark, const YamlNode& node, std::size_t depth) {
    if (depth > kDeepestYaml) {
      throw YAML::ParserException(
          mark, fmt::format("it is nested over the limit of {} deep", kDeepestYaml));
    }
    bytes_ += node.key.size() + node.text.size();
    if (++values_ > kMostYamlValues || bytes_ > kMostYamlText.count) {
      throw YAML::ParserException(
          mark, fmt::format("with its aliases written out, it is over the limit of {} values or {}",
                            kMostYamlValues, format_size(kMostYamlText)));
    }
    for (const YamlNode& child : node.children) count(mark, child, depth + 1);
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    if (anchor != 0) anchors_[anchor] = node;
    if (open_.empty()) {
      if (node.kind == YamlNode::Kind::null) return;
      if (root_.kind != YamlNode::Kind::null) {
        throw YAML::ParserException(mark_, "it holds a second document");
      }
      root_ = std::move(node);
      return;
    }
    Unfinished& parent = open_.back();
    if (parent.node.kind == YamlNode::Kind::map && !parent.key) {
      parent.key = std::move(node);
      return;
    }
    if (const auto key = std::exchange(parent.key, {})) {
      node.key = key->text;
      node.line = key->line;
    }
    parent.node.children.push_back(std::move(node));
  }

  YamlNode root_;
  std::vector<Unfinished> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  YAML::Mark mark_;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

YamlNode parse_yaml(std::string_view text, const std::string& file_name) {
  std::istringstream input(without_tabs(text));
  YamlBuilder builder;
  try {
    YAML::Parser parser(input);
    while (parser.HandleNextDocument(builder)) continue;
  } catch (const YAML::Exception& error) {
    throw BadInput(fmt::format("{}, line {}: {}", printable(file_name), error.mark.line + 1,
                               printable(error.msg)));
  }
  return builder.release();
}

YamlNode read_yaml_file(const std::filesystem::path& path, std::string_view what) {
  return parse_yaml(read_text_file(path, what, kLargestYamlFile), path.string());
}

}  // namespace culprit
