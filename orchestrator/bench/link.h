#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/format.h"
#include "orchestrator/job/run_job.h"
#include "perftest/link_run.h"

namespace culprit {

// The defaults are ib_write_bw's.
struct LinkOptions {
  std::string server;                // empty for the server itself, and under a launcher
  std::vector<std::string> devices;  // none for the first; with two, the client's and the server's
  std::optional<int> rdma_port;
  PathSettings path = job_path_settings();
  Bytes size = Bytes::kib(64);
  bool all_sizes = false;
  std::uint64_t iterations = 5000;
  std::optional<Seconds> duration;
  int queue_pairs = 1;
  int depth = 128;
  std::optional<std::uint32_t> writes_per_completion;
  bool both_ways = false;
  std::uint16_t tcp_port = 18515;
  std::optional<int> gpu;  // CUDA's number
  bool in_gbits = false;
  JobOptions job;
  Format format = Format::text;

  std::vector<LinkLoad> loads() const;  // one for each row
};

// What an end says about itself above the table.
struct LinkBanner {
  std::string device;
  std::string link_type;  // IB or Ethernet
  bool rdma = true;
  int mtu = 0;
  std::optional<int> gid_index;
  std::string local;  // each end's address
  std::string remote;
};

struct LinkRow {
  Bytes size;
  LinkRate rate;  // with -b, the sum of both ways
};

// Runs this process's end. The client, or rank 0, hands the result to `print` as it grows, and so
// does a server that was started by hand.
ExitStatus run_link(const LinkOptions& options, const std::function<void(std::string_view)>& print);

}  // namespace culprit
