#include "orchestrator/simulator/model.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace culprit {
namespace {

constexpr int kModelSamples = 5;
constexpr double kModelWriteEfficiency = 0.98;
constexpr double kNodeSpread = 0.015;
constexpr Bandwidth kModelGpuMemory = Bandwidth::from_gbytes(2800);

bool is_inside(const Fault& fault) {
  return fault.layer == Layer::inside || fault.layer == Layer::compute;
}

}  // namespace

Model::Model(Scenario scenario)
    : scenario_(std::move(scenario)), random_(scenario_.seed), numbers_(scenario_.nodes()) {
  std::iota(numbers_.begin(), numbers_.end(), 0);
  // The standard's shuffle and distributions differ between libraries, and a seed must not.
  for (std::size_t i = numbers_.size(); scenario_.shuffled && i > 1; --i)
    std::swap(numbers_[i - 1], numbers_[random_() % i]);
  inventory_ = {
      .backend = Backend::driver, .transport = Transport::driver, .max_bytes = Bytes::gib(16)};
  for (const NodeId number : numbers_) {
    const NodeGroup& group = scenario_.group_of(number);
    Node& node = inventory_.nodes.emplace_back(
        Node{.name = scenario_.name_of(number), .slots = std::max(1, group.gpus)});
    node.gpus.resize(group.gpus);
    if (scenario_.topology_known) node.leaf = fmt::format("leaf{}", leaf_of(number));
    for (int rail = 0; rail < group.rails; ++rail) {
      Nic& nic = node.nics.emplace_back(Nic{.name = fmt::format("mlx5_{}", rail), .rail = rail});
      if (scenario_.rate_known) nic.rate = group.link_rate;
      if (group.gpus > 0) nic.gpu = rail * group.gpus / group.rails;
    }
    quality_.push_back(1 - kNodeSpread * draw());
  }
}

double Model::draw() {
  return (static_cast<double>(random_()) + 0.5) / (std::mt19937::max() + 1.0);
}

double Model::jitter() {
  const double radius = std::sqrt(-2 * std::log(draw()));
  return std::max(0.01,
                  1 - scenario_.noise * std::abs(radius * std::cos(2 * std::numbers::pi * draw())));
}

std::vector<int> Model::rails_of(const Collective& ring) const {
  if (!ring.rails.empty()) return ring.rails;
  std::size_t fewest = kMostRails;
  for (const NodeId node : ring.nodes)
    fewest = std::min(fewest, inventory_.nodes[node].nics.size());
  std::vector<int> rails(fewest);
  std::iota(rails.begin(), rails.end(), 0);
  return rails;
}

std::vector<Model::Flow> Model::flows_of(const Trial& trial) const {
  if (const auto* write = std::get_if<Write>(&trial.what)) {
    return {{{numbers_[write->from.node], write->from.rail},
             {numbers_[write->to.node], write->to.rail}}};
  }
  std::vector<Flow> flows;
  const auto* ring = std::get_if<Collective>(&trial.what);
  if (ring == nullptr || ring->nodes.size() < 2) return flows;
  for (const int rail : rails_of(*ring)) {
    for (std::size_t i = 0; i < ring->nodes.size(); ++i) {
      flows.push_back({{numbers_[ring->nodes[i]], rail},
                       {numbers_[ring->nodes[(i + 1) % ring->nodes.size()]], rail}});
    }
  }
  return flows;
}

int Model::fabric_of(Port port) const {
  for (const Fault& fault : scenario_.faults) {
    if (fault.cabled_to && port == Port{fault.node, *fault.rail}) return *fault.cabled_to;
  }
  return port.rail;
}

std::vector<Model::Uplink> Model::uplinks_of(const Flow& flow) const {
  const Uplink up{leaf_of(flow.from.node), fabric_of(flow.from), true};
  const Uplink down{leaf_of(flow.to.node), fabric_of(flow.to), false};
  if (std::get<0>(up) == std::get<0>(down) && std::get<1>(up) == std::get<1>(down)) return {};
  return {up, down};
}

bool Model::is_on_flow(const Fault& fault, const Flow& flow) const {
  const auto is_at = [&](Port own, Port other) {
    if (fault.rail && own.rail != *fault.rail) return false;
    switch (fault.kind) {
      case CulpritKind::link: return own.node == fault.node && other.node == fault.peer;
      case CulpritKind::uplink:
        return leaf_of(own.node) == fault.leaf &&
               (leaf_of(other.node) != fault.leaf || own.rail != other.rail);
      case CulpritKind::rail:
      case CulpritKind::fleet: return true;
      default: return own.node == fault.node;
    }
  };
  return (fault.direction != Direction::rx && is_at(flow.from, flow.to)) ||
         (fault.direction != Direction::tx && is_at(flow.to, flow.from));
}

bool Model::bears_on(const Fault& fault, const Trial& trial, const std::vector<Flow>& flows) const {
  const auto* ring = std::get_if<Collective>(&trial.what);
  if (fault.cabled_to || fault.from_size > (ring == nullptr ? 0 : ring->nodes.size())) return false;
  if (fault.job_settings && (ring == nullptr || ring->algorithm == Algorithm::ring)) return false;
  const auto has_node = [&](NodeId listed) {
    return fault.kind == CulpritKind::fleet || numbers_[listed] == fault.node;
  };
  if (const auto* probe = std::get_if<RankProbe>(&trial.what)) {
    return has_node(probe->node) &&
           (fault.kind == CulpritKind::rank ? fault.local_rank == probe->local_rank
                                            : fault.layer == Layer::compute);
  }
  const auto crosses = [&](const Flow& flow) { return is_on_flow(fault, flow); };
  if (fault.layer == Layer::network) return std::ranges::any_of(flows, crosses);
  if (fault.layer == Layer::gpudirect) {
    return (ring != nullptr || std::get<Write>(trial.what).memory == Memory::gpu) &&
           std::ranges::any_of(flows, crosses);
  }
  // Slow arithmetic holds a job back, and not a benchmark.
  if (ring == nullptr || fault.layer == Layer::compute ||
      std::ranges::none_of(ring->nodes, has_node))
    return false;
  if (fault.kind != CulpritKind::rank)
    return fault.layer != Layer::collective || ring->nodes.size() > 1;
  const NodeGroup& group = scenario_.group_of(fault.node);
  return std::ranges::count(rails_of(*ring), fault.local_rank * group.rails / group.gpus) > 0;
}

Bandwidth Model::peak(const Trial& trial, double network, double inside) const {
  const auto rate_of = [&](NodeId listed) {
    return scenario_.group_of(numbers_[listed]).link_rate;
  };
  if (const auto* write = std::get_if<Write>(&trial.what)) {
    return std::min(rate_of(write->from.node), rate_of(write->to.node)) * kModelWriteEfficiency *
           network;
  }
  const auto* ring = std::get_if<Collective>(&trial.what);
  if (ring == nullptr) return kModelGpuMemory * inside;
  if (ring->nodes.size() == 1) return scenario_.inside_busbw * inside;
  Bandwidth nics = rate_of(std::ranges::min(ring->nodes, {}, rate_of)) * rails_of(*ring).size() *
                   scenario_.efficiency * network;
  // Left to itself on two nodes, NCCL takes a tree, which sends about half as much.
  if (ring->nodes.size() == 2 && ring->algorithm == Algorithm::automatic) nics = nics * 1.8;
  return std::min(nics, scenario_.inside_busbw * inside);
}

Bandwidth Model::with_latency(const Trial& trial, Bandwidth peak, Bytes size) const {
  const auto* ring = std::get_if<Collective>(&trial.what);
  if (ring == nullptr || peak <= Bandwidth()) return peak;
  const Node& node = inventory_.nodes[ring->nodes[0]];
  const std::size_t ranks =
      ring->nodes.size() *
      std::max<std::size_t>(1, node.gpus.size() * rails_of(*ring).size() / node.nics.size());
  return size / (size / peak + scenario_.step * ranks);
}

double Model::left_by_other_traffic() {
  return draw() < scenario_.congestion ? 0.3 + 0.4 * draw() : 1;
}

Result Model::measure(const Trial& trial, const std::vector<Flow>& flows,
                      const std::map<Uplink, int>& load) {
  std::vector<const Fault*> faults;
  for (const Fault& fault : scenario_.faults) {
    if (!bears_on(fault, trial, flows)) continue;
    if (fault.layer == Layer::data) return {.status = Status::wrong};
    if (fault.factor > 0) {
      faults.push_back(&fault);
    } else if (draw() < fault.duty) {
      return {.status = Status::timeout};
    }
  }
  double room = 1;
  double quality = 1;
  for (const Flow& flow : flows) {
    if (scenario_.rail_only && fabric_of(flow.from) != fabric_of(flow.to))
      return {.status = Status::timeout};
    quality = std::min({quality, quality_[flow.from.node], quality_[flow.to.node]});
    for (const Uplink& uplink : uplinks_of(flow))
      room = std::min(room, scenario_.leaf_size / scenario_.oversubscription / load.at(uplink));
  }

  const double dip = draw() < scenario_.dips ? 0.5 + 0.35 * draw() : 1;
  const auto* ring = std::get_if<Collective>(&trial.what);
  const std::vector<Bytes> sizes = ring == nullptr ? std::vector<Bytes>(1) : ring->sizes;
  Result result;
  Bandwidth mean;
  for (int sample = 0; sample < kModelSamples; ++sample) {
    double network = flows.empty() ? room : room * left_by_other_traffic();
    double inside = 1;
    for (const Fault* fault : faults) {
      double& share = is_inside(*fault) ? inside : network;
      if (draw() < fault->duty) share = std::min(share, fault->factor);
    }
    const Bandwidth now = peak(trial, network * quality, inside) * dip;
    mean = mean + now / kModelSamples;
    result.samples.push_back(with_latency(trial, now, sizes.back()) * jitter());
  }
  for (std::size_t i = 0; sizes.size() > 1 && i < sizes.size(); ++i)
    result.curve.push_back(with_latency(trial, mean, sizes[i]) * jitter());
  return result;
}

std::vector<Result> Model::run(const std::vector<Trial>& trials, Deadline /*deadline*/) {
  std::vector<std::vector<Flow>> flows;
  std::map<Uplink, int> load;
  for (const Trial& trial : trials) {
    for (const Flow& flow : flows.emplace_back(flows_of(trial))) {
      for (const Uplink& uplink : uplinks_of(flow)) ++load[uplink];
    }
  }
  std::vector<Result> results;
  results.reserve(trials.size());
  for (std::size_t i = 0; i < trials.size(); ++i)
    results.push_back(measure(trials[i], flows[i], load));
  return results;
}

}  // namespace culprit
