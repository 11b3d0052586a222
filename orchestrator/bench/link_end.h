#pragma once

#include <memory>

#include "orchestrator/bench/link.h"

namespace culprit {

// One end of `culprit link`. The client writes, and with -b the server does too.
class LinkEnd {
 public:
  virtual ~LinkEnd() = default;

  virtual std::string offer() const = 0;
  virtual LinkBanner connect(const std::string& offer) = 0;
  // Gives the rate of the direction that this end times, or zeros.
  virtual LinkRate run(const LinkLoad& load) = 0;
  // Checks the data that arrived, once both ends have made their last run.
  virtual void check(Bytes largest) = 0;
};

// Over verbs, or over TCP if the device is a plain network interface.
std::unique_ptr<LinkEnd> open_link_end(const LinkOptions& options, bool is_client);

}  // namespace culprit
