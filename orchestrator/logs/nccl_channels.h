#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "orchestrator/logs/collector.h"

namespace culprit {

// A device's number means something only in its own process's list. That list may come later, or
// in another file, so connections are counted by number and named at the end.
struct DeviceNumber {
  int list = -1;  // in NcclEvidence::lists; -1 if the process printed none
  int number = -1;
  bool operator==(const DeviceNumber&) const = default;
};

struct ChannelTally {
  DeviceNumber device;
  std::uint64_t channels = 0;  // a bit for each
  ChannelUse use;
  bool doubtful = false;  // of lines that another ran into, and that may have lost their end
};

// A node as NCCL's log shows it.
struct LoggedHost {
  NodeEvidence* node = nullptr;
  std::unordered_map<int, int> list_of_process;  // by pid
  std::map<int, NcclDevice> merged;              // by number; they follow the listed ones
  std::vector<ChannelTally> tallies;
  std::uint64_t gpus = 0;  // a bit for each

  std::string name_of(DeviceNumber device) const;
};

// Reads "Channel 00/0 : 7[7] -> 8[0] [send] via NET/IB/2(3)/GDRDMA" and its older forms.
class ChannelReader {
 public:
  // `text` follows the word Channel or Ring. With `cut`, its end may be missing.
  void read(std::string_view text, bool cut, LoggedHost& host, int list, Collector& out);
  static void finish(LoggedHost& host);
  void find_crossings(Collector& out) const;

 private:
  struct End {
    const LoggedHost* host = nullptr;
    DeviceNumber device;
    std::uint64_t numbers = 0;  // a bit for each device seen: communicators reuse rank numbers
  };
  struct Connection {
    End from;
    End to;
    LinePlace place;
  };
  void add_end(std::uint64_t key, bool sends, const End& end, const LinePlace& place);

  std::unordered_map<std::uint64_t, Connection> connections_;
};

}  // namespace culprit
