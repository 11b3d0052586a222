#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "orchestrator/logs/nccl_messages.h"

namespace culprit {

// Finds NCCL's messages in a line, "host:pid:tid [gpu] NCCL INFO ...", and whose each is.
//
// Processes that share a pipe write into each other's lines, and a paste may begin in the middle
// of one. So a host's name can have text glued to it, or lack its start. A name counts as a host's
// once it has been seen twice, and lines with other names wait for the end of the file.
class NcclLog {
 public:
  explicit NcclLog(Collector& out) : out_(out), messages_(out) {}

  // Gives what stands before the first message, or nothing if the line has none.
  std::optional<std::string_view> read(std::string_view line);
  // All the lines that follow are this node's, whatever name they carry.
  void assume_host(const std::string& name) { assumed_ = name; }
  void settle();  // at the end of a file
  void finish();

  bool saw_info() const { return saw_info_; }

 private:
  struct Header {
    std::size_t start = 0;  // in the line
    std::string_view host;
    int gpu = -1;
    NcclMessage message;
  };
  struct Waiting {
    LinePlace place;
    std::string text;
    std::string time;
    Header header;
  };
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  static std::optional<Header> find_header(std::string_view line, std::size_t from);
  LoggedHost* recognise(Header& header, bool follows_message);
  LoggedHost& host_named(std::string_view name);
  void admit(Header header);
  void deliver(const Header& header, LoggedHost& host);
  void deliver(Waiting& waiting, LoggedHost& host);

  Collector& out_;
  NcclMessageReader messages_;
  std::unordered_map<std::string, LoggedHost, NameHash, std::equal_to<>> hosts_;
  std::map<std::string, Waiting, std::less<>> waiting_;
  std::string assumed_;
  LoggedHost* last_host_ = nullptr;
  std::size_t last_file_ = 0;
  bool saw_info_ = false;
};

}  // namespace culprit
