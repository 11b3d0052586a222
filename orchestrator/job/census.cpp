#include "orchestrator/job/census.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/errors.h"
#include "common/text.h"
#include "orchestrator/job/gpu_census.h"

namespace culprit {
namespace {

// Reading sysfs takes milliseconds, unless a driver is stuck.
constexpr Seconds kSysfsPatience{15};

// A port that carries more than this share of its rate is serving another job. Where the rate is
// unknown, the least figure stands in: above housekeeping traffic, and below any collective's.
constexpr double kBusyShare = 0.02;
constexpr Bandwidth kLeastBusyRate = Bandwidth::from_gbits(0.008);
// The second look is longer, and tells a job from a burst.
constexpr std::array kTrafficLooks{Seconds(0.03), Seconds(0.5)};

// Gives nothing for a node that does not answer, which is then lost.
std::vector<std::optional<NodePorts>> ask_for_ports(Job& job, const CensusOptions& options,
                                                    Census& census) {
  const Seconds limit = std::min(kSysfsPatience, options.init_timeout);
  std::vector<Reply> replies = job.ask("ports", nullptr, limit);
  std::vector<std::size_t> failed;
  std::vector<int> ranks;
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (!replies[i].failure) continue;
    failed.push_back(i);
    ranks.push_back(job.members()[i].agents.front());
  }
  const std::vector<Reply> second_tries = job.ask(ranks, "ports", nullptr, limit);
  for (std::size_t i = 0; i < failed.size(); ++i) replies[failed[i]] = second_tries[i];

  std::vector<std::optional<NodePorts>> ports(replies.size());
  for (std::size_t i = 0; i < replies.size(); ++i) {
    if (replies[i].failure) {
      census.lost.push_back(
          {static_cast<NodeId>(i), "it could not list its ports: " + replies[i].problem()});
    } else {
      ports[i] = decode_node_ports(Json::parse(replies[i].json));
    }
  }
  if (census.lost.size() == replies.size()) {
    throw CannotRun("no node could list its ports: " + replies.front().problem());
  }
  return ports;
}

std::string traffic_on(const Node& node, const Json& gbits, const CensusOptions& options) {
  for (const Nic& nic : node.nics) {
    const auto traffic = Bandwidth::from_gbits(gbits.value(nic.name, 0.0));
    const auto rate = options.link_rate ? options.link_rate : nic.rate;
    if (traffic > std::max(rate.value_or(Bandwidth()) * kBusyShare, kLeastBusyRate)) {
      return fmt::format("{} is busy, at {} (--allow-busy tests it anyway)", nic.name,
                         format_bits(traffic));
    }
  }
  return {};
}

void skip_nodes_with_traffic(Job& job, const CensusOptions& options, Census& census) {
  std::vector<Node>& nodes = census.inventory.nodes;
  std::map<std::size_t, std::string> busy;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].skipped.empty() && !nodes[i].nics.empty()) busy[i];
  }
  for (const Seconds look : kTrafficLooks) {
    std::vector<int> ranks;
    ranks.reserve(busy.size());
    for (const auto& entry : busy) ranks.push_back(job.members()[entry.first].agents.front());
    const std::vector<Reply> replies = job.ask(ranks, "traffic", look.count(), kSysfsPatience);
    auto reply = replies.begin();
    for (auto& [node, why] : busy) {
      why = reply->failure ? "" : traffic_on(nodes[node], Json::parse(reply->json), options);
      ++reply;
    }
    std::erase_if(busy, [](const auto& entry) { return entry.second.empty(); });
  }
  for (const auto& [node, why] : busy) nodes[node].skipped = why;
}

}  // namespace

Census name_members(const Job& job) {
  Census census;
  std::map<std::string, std::vector<std::string>> bearers;
  for (const Member& member : job.members()) {
    std::vector<std::string>& others = bearers[member.identity.name];
    others.push_back(others.empty()
                         ? member.identity.name
                         : fmt::format("{}#{}", member.identity.name, others.size() + 1));
    census.seats.push_back({census.seats.size()});
    census.inventory.nodes.push_back({.name = others.back(), .slots = member.ranks});
  }
  for (const auto& [name, nodes] : bearers) {
    if (nodes.size() == 1) continue;
    census.findings.push_back(
        {.code = "duplicate-hostname",
         .severity = Severity::warning,
         .nodes = nodes,
         .summary = fmt::format("{} machines are called {}. Here they are numbered in rank order.",
                                nodes.size(), name),
         .next = "Give each machine a host name of its own."});
  }
  return census;
}

void take_stock(Job& job, const CensusOptions& options, Census& census) {
  const auto ports = ask_for_ports(job, options, census);
  std::vector<NodePorts> answered;
  std::vector<std::vector<Gpu>> gpus_on_bus(ports.size());
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (const auto& node = ports[i]) {
      answered.push_back(*node);
      gpus_on_bus[i] = node->gpus;
    }
  }
  ChosenRails rails = choose_rails(answered, options.nics);
  census.inventory.transport = rails.transport;
  auto nics = rails.nics.begin();
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (ports[i]) census.inventory.nodes[i].nics = std::move(*nics++);
  }
  take_gpu_stock(job, options, gpus_on_bus, census);
  if (!options.allow_busy) skip_nodes_with_traffic(job, options, census);
}

}  // namespace culprit
