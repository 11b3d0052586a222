#include "orchestrator/search/cabling.h"

#include <algorithm>

#include "orchestrator/search/partners.h"

namespace culprit::search {
namespace {

bool is_refusal(Status status) {
  return status == Status::timeout || status == Status::error;
}

}  // namespace

Cabling::Cabling(const Analysis& analysis) : analysis_(analysis) {
  const auto is_healthy = [&](Port port) {
    return analysis.is_cleared(port.node, only(port.rail));
  };
  for (const MeasuredRound& round : analysis.observations.rounds) {
    for (std::size_t i = 0; round.stage == Stage::confirm && i < round.trials.size(); ++i) {
      const auto* write = std::get_if<Write>(&round.trials[i].what);
      if (write == nullptr || write->from.rail == write->to.rail) continue;
      crossings_.push_back({*write, round.results[i].status});
      if (is_healthy(write->from) && is_healthy(write->to)) control_ = round.results[i].status;
    }
  }
}

std::vector<Port> Cabling::dead_ports(const Case& open) const {
  const Suspect& suspect = open.suspect;
  const bool a_port = suspect.kind == CulpritKind::nic || suspect.kind == CulpritKind::node;
  const auto failed = [&](int index) {
    return analysis_.readings.all[index].outcome == Outcome::failed;
  };
  std::vector<Port> ports;
  if (!a_port || suspect.layer != Layer::network || open.bad.size() < 2 ||
      !std::ranges::all_of(open.bad, failed))
    return ports;
  for (const Nic& nic : analysis_.observations.inventory.nodes[suspect.node].nics) {
    if (nic.up && has(suspect.rails, nic.rail)) ports.push_back({suspect.node, nic.rail});
  }
  return ports;
}

std::optional<int> Cabling::rail_reached_by(Port port) const {
  if (!control_ || !is_refusal(*control_)) return {};
  for (const auto& [write, status] : crossings_) {
    if (status == Status::ok && write.from == port) return write.to.rail;
    if (status == Status::ok && write.to == port) return write.from.rail;
  }
  return {};
}

void Cabling::add_trials(RoundBuilder& round) const {
  if (control_ && !is_refusal(*control_)) return;
  bool control_planned = control_.has_value();
  for (const Case& open : analysis_.cases) {
    for (const Port port : dead_ports(open)) {
      if (control_ && !rail_reached_by(port)) try_other_rails(port, open, round);
      const RailSet other_rails = analysis_.roster.rails(port.node) & ~only(port.rail);
      if (control_planned || other_rails == 0) continue;
      const RailSet rails = only(port.rail) | only(lowest(other_rails));
      std::vector<NodeId> healthy = partners_for(analysis_, round, port.node, rails, &open);
      std::erase_if(healthy, [&](NodeId node) { return !analysis_.is_cleared(node, rails); });
      control_planned =
          healthy.size() > 1 &&
          round.add_write({healthy[0], port.rail}, {healthy[1], lowest(other_rails)}, Memory::host);
    }
  }
}

// Cables are most often swapped with the one beside them, so the nearest rails come first.
void Cabling::try_other_rails(Port port, const Case& open, RoundBuilder& round) const {
  std::vector<int> untried = each(analysis_.roster.rails(port.node) & ~only(port.rail));
  std::erase_if(untried, [&](int rail) {
    return std::ranges::any_of(crossings_, [&](const Crossing& crossing) {
      const Write& write = crossing.write;
      return (write.from == port && write.to.rail == rail) ||
             (write.to == port && write.from.rail == rail);
    });
  });
  std::ranges::sort(untried, {}, [&](int rail) { return rail ^ port.rail; });
  for (const int rail : untried) {
    for (const NodeId partner : partners_for(analysis_, round, port.node, only(rail), &open)) {
      if (!analysis_.is_cleared(partner, only(rail))) continue;
      if (round.add_write(port, {partner, rail}, Memory::host) ||
          round.add_write({partner, rail}, port, Memory::host))
        break;
    }
  }
}

}  // namespace culprit::search
