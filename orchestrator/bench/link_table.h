#pragma once

#include <string>
#include <vector>

#include "orchestrator/bench/link.h"

namespace culprit {

// ib_write_bw's banner and table, so that its parsers read ours.
std::string link_address(const RdmaAddress& address);
std::string link_heading(const LinkOptions& options, const LinkBanner& banner);
std::string link_line(const LinkOptions& options, const LinkRow& row);
std::string link_footer();

std::string link_json(const LinkOptions& options, const LinkBanner& banner,
                      const std::vector<LinkRow>& rows);

}  // namespace culprit
