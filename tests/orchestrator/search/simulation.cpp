#include "tests/orchestrator/search/simulation.h"

#include <gtest/gtest.h>

#include "common/names.h"

namespace culprit {
namespace {

std::string place(CulpritKind kind, const std::set<std::string>& nodes, std::optional<int> part) {
  std::string text(name_of(kind));
  for (const std::string& node : nodes) text += " " + node;
  return part ? fmt::format("{} {}", text, *part) : text;
}

// The rule of the driver protocol, worked out apart from the search's own bookkeeping.
void expect_disjoint(const Round& round, const Inventory& inventory) {
  std::set<std::tuple<NodeId, char, int>> used;
  const auto use = [&](NodeId node, char part, int number) {
    if (!used.emplace(node, part, number).second)
      ADD_FAILURE() << "a round uses " << part << number << " of node " << node << " twice";
  };
  const auto use_ring_member = [&](NodeId id, const std::vector<int>& rails) {
    const Node& node = inventory.nodes[id];
    const auto takes = [&](int rail) {
      return rails.empty() || std::ranges::count(rails, rail) > 0;
    };
    for (const Nic& nic : node.nics) {
      if (!takes(nic.rail)) continue;
      use(id, 't', nic.rail);
      use(id, 'r', nic.rail);
    }
    for (int gpu = 0; gpu < std::ssize(node.gpus); ++gpu) {
      if (takes(gpu * (node.nics.back().rail + 1) / static_cast<int>(node.gpus.size())))
        use(id, 'g', gpu);
    }
  };
  for (const Trial& trial : round.trials) {
    if (const auto* probe = std::get_if<RankProbe>(&trial.what)) {
      use(probe->node, 'g', probe->local_rank);
    } else if (const auto* write = std::get_if<Write>(&trial.what)) {
      use(write->from.node, 't', write->from.rail);
      use(write->to.node, 'r', write->to.rail);
    } else {
      const auto& ring = std::get<Collective>(trial.what);
      for (const NodeId node : ring.nodes) use_ring_member(node, ring.rails);
    }
  }
}

}  // namespace

Simulation::Simulation(const std::string& yaml, const SearchSettings& settings,
                       const Tampering& tampering)
    : scenario(parse_scenario(yaml, "scenario")) {
  Model model(scenario);
  observations = {.inventory = model.inventory(), .settings = settings};
  if (tampering.before) tampering.before(observations);
  while (std::optional<Round> round = plan(observations)) {
    expect_disjoint(*round, observations.inventory);
    std::vector<Result> results = model.run(round->trials, Deadline::max());
    for (std::size_t i = 0; tampering.result && i < results.size(); ++i)
      tampering.result(round->trials[i], results[i]);
    observations.rounds.push_back({round->stage, std::move(round->trials), std::move(results)});
  }
  diagnosis = judge(observations);
}

Places Simulation::planted() const {
  Places places;
  for (const Fault& fault : scenario.faults) {
    std::set<std::string> nodes;
    for (NodeId node = 0; node < scenario.nodes(); ++node) {
      if (node == fault.node || node == fault.peer || node / scenario.leaf_size == fault.leaf)
        nodes.insert(scenario.name_of(node));
    }
    places.insert(
        place(fault.kind, nodes, fault.kind == CulpritKind::rank ? fault.local_rank : fault.rail));
  }
  return places;
}

Places Simulation::named() const {
  Places places;
  for (const Culprit& culprit : diagnosis.culprits) {
    std::set<std::string> nodes;
    for (const NodeId node : culprit.nodes) nodes.insert(observations.inventory.nodes[node].name);
    for (const auto& node : {culprit.node, culprit.peer}) {
      if (node) nodes.insert(observations.inventory.nodes[*node].name);
    }
    places.insert(
        place(culprit.kind, nodes, culprit.local_rank ? culprit.local_rank : culprit.rail));
  }
  return places;
}

std::set<std::string> Simulation::codes() const {
  std::set<std::string> codes;
  for (const Finding& finding : diagnosis.findings) {
    if (finding.severity == Severity::error) codes.insert(finding.code);
  }
  return codes;
}

}  // namespace culprit
