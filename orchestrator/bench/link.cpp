#include "orchestrator/bench/link.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "common/text.h"
#include "orchestrator/bench/link_channel.h"
#include "orchestrator/bench/link_end.h"
#include "orchestrator/bench/link_table.h"
#include "workers/agent/launcher_variables.h"

namespace culprit {
namespace {

using LinkPrinter = std::function<void(std::string_view)>;

// The flags that shape both ends.
std::string shared_flags(const LinkOptions& options) {
  return fmt::format("{} -q {}{}",
                     options.all_sizes ? "-a" : fmt::format("-s {}", options.size.count),
                     options.queue_pairs, options.both_ways ? " -b" : "");
}

std::string rate_text(const LinkRate& rate) {
  return fmt::format("{} {} {}", rate.iterations, rate.peak.gbytes(), rate.average.gbytes());
}

LinkRate add_rate(const LinkRate& own, const std::string& text) {
  std::uint64_t iterations = 0;
  double peak = 0;
  double average = 0;
  std::istringstream(text) >> iterations >> peak >> average;
  return {std::max(own.iterations, iterations), own.peak + Bandwidth::from_gbytes(peak),
          own.average + Bandwidth::from_gbytes(average)};
}

// A rank that is neither end has no `end`, and only keeps in step.
void run_link_end(const LinkOptions& options, LinkEnd* end, LinkChannel& channel,
                  const LinkPrinter& print) {
  const auto trade = [&](const std::function<std::string()>& step) {
    return channel.trade([&] { return end != nullptr ? step() : ""; });
  };
  const auto print_in = [&](Format format, const std::string& text) {
    if (print && options.format == format) print(text);
  };
  const std::string flags = trade([&] { return shared_flags(options); });
  if (end != nullptr && flags != shared_flags(options)) {
    end_at_once(BadInput(fmt::format("this end has {}, and the other {}. Give both the same",
                                     shared_flags(options), quote(flags))));
  }
  const std::string offer = trade([&] { return end->offer(); });
  LinkBanner banner;
  trade([&] {
    banner = end->connect(offer);
    return "";
  });
  print_in(Format::text, link_heading(options, banner));

  std::vector<LinkRow> rows;
  for (const LinkLoad& load : options.loads()) {
    LinkRate own;
    const std::string other = trade([&] { return rate_text(own = end->run(load)); });
    rows.push_back({load.message, add_rate(own, other)});
    print_in(Format::text, link_line(options, rows.back()));
  }
  trade([&] {
    end->check(rows.back().size);
    return "";
  });
  print_in(Format::text, link_footer());
  print_in(Format::json, link_json(options, banner, rows));
}

// Rank 0 is the client. The server is the other node's first rank, or on one node rank 1.
int server_rank(const Ranks& ranks) {
  std::set<std::string> machines;
  int server = 1;
  for (int rank = 0; rank < ranks.size(); ++rank) {
    if (machines.insert(ranks.identities()[rank].machine).second && rank > 0) server = rank;
  }
  if (machines.size() <= 2) return server;
  throw BadInput(fmt::format(
      "`culprit link` tests two hosts, and was started on {}. Choose two with `mpirun -H A,B`",
      machines.size()));
}

ExitStatus link_ranks(const Ranks& ranks, const LinkOptions& options, const LinkPrinter& print) {
  int server = 0;
  std::unique_ptr<LinkEnd> end;
  ranks.together([&] {
    if (!options.server.empty())
      throw BadInput(
          "under a launcher `culprit link` takes no server's name: rank 0 writes to the other "
          "host");
    server = server_rank(ranks);
    if (ranks.rank() == 0 || ranks.rank() == server)
      end = open_link_end(options, ranks.rank() == 0);
    return "";
  });
  const bool is_client = ranks.rank() == 0;
  run_link_end(options, end.get(), *open_rank_channel(ranks, is_client ? server : 0),
               is_client ? print : nullptr);
  return ExitStatus::ok;
}

}  // namespace

// As in perftest, small messages ask for fewer completions.
std::vector<LinkLoad> LinkOptions::loads() const {
  static constexpr Bytes kLargestModerated = Bytes::kib(8);
  constexpr std::uint32_t kModeration = 100;
  const auto load_of = [this](Bytes message) {
    const std::uint32_t usual = message > kLargestModerated ? 1 : kModeration;
    return LinkLoad{message, iterations, duration,
                    std::min<std::uint32_t>(writes_per_completion.value_or(usual), depth)};
  };
  if (!all_sizes) return {load_of(size)};
  std::vector<LinkLoad> all;
  for (Bytes message{2}; message <= Bytes::mib(8); message.count *= 2)
    all.push_back(load_of(message));
  return all;
}

ExitStatus run_link(const LinkOptions& options, const LinkPrinter& print) {
  if (launcher_variables().size > 1) {
    return with_ranks(options.job,
                      [&](const Ranks& ranks) { return link_ranks(ranks, options, print); });
  }
  try {
    // The device first, so that a server without one does not wait for a client.
    const auto end = open_link_end(options, !options.server.empty());
    run_link_end(options, end.get(), *open_tcp_channel(options.server, options.tcp_port), print);
  } catch (const MeasurementFailure& failure) {
    throw as_error(failure);
  }
  return ExitStatus::ok;
}

}  // namespace culprit
