#include "orchestrator/search/round_builder.h"

#include <algorithm>

namespace culprit::search {
namespace {

// Even a leaf of four nodes at 2:1 has room for this many flows each way.
constexpr int kQuietUplinkLoad = 2;

}  // namespace

std::vector<UplinkLane> lanes_of(const Path& path, const Roster& roster) {
  std::vector<UplinkLane> lanes;
  if (roster.leaves().empty() || !path.between_nodes()) return lanes;
  for (RailSet rest = path.rails; rest != 0; rest &= rest - 1) {
    const int rail = lowest(rest);
    const int from = roster.leaf(path.a, rail);
    const int to = roster.leaf(path.b, rail);
    if (from == to) continue;
    for (const int leaf : {from, to}) {
      if (leaf < 0) continue;
      lanes.emplace_back(leaf, rail, leaf == from);
      if (path.shape == Shape::pair) lanes.emplace_back(leaf, rail, leaf != from);
    }
  }
  return lanes;
}

RoundBuilder::RoundBuilder(Stage stage, const Roster& roster, const Arithmetic& arithmetic,
                           const Boundaries* boundaries)
    : roster_(roster),
      arithmetic_(arithmetic),
      boundaries_(boundaries),
      round_{.stage = stage},
      claims_(roster.size()) {}

// An uplink that may be at fault gets one flow each way, which is what the job's ring gives it.
std::vector<RoundBuilder::Gateway> RoundBuilder::suspect_gateways(const Path& path) const {
  std::vector<Gateway> gateways;
  if (boundaries_ == nullptr || round_.stage != Stage::confirm) return gateways;
  for (const NodeId end : {path.a, path.b}) {
    for (const Boundary* boundary : boundaries_->around(end)) {
      if (!boundary->cut_off || boundary->holds(path.other_than(end))) continue;
      for (const int rail : each(path.rails)) {
        gateways.emplace_back(boundary, rail, end == path.a);
        if (path.shape == Shape::pair) gateways.emplace_back(boundary, rail, end != path.a);
      }
    }
  }
  return gateways;
}

// A collective takes the GPUs of its rails. Which those are is the backend's business, so this
// takes every GPU whose share of the node overlaps a rail's.
RoundBuilder::Claim RoundBuilder::ring_claim(NodeId node, RailSet rails) const {
  const RailSet own = roster_.rails(node);
  if ((own & ~rails) == 0) return {own, own, ~std::uint64_t{0}};
  Claim claim{rails, rails};
  const auto places = static_cast<int>(std::bit_width(own | roster_.kind_of(node).rails));
  const int gpus = roster_.gpus(node);
  for (RailSet rest = rails; rest != 0; rest &= rest - 1) {
    const int rail = lowest(rest);
    for (int gpu = rail * gpus / places; gpu * places < (rail + 1) * gpus; ++gpu)
      claim.gpus |= only(gpu);
  }
  return claim;
}

std::pair<RoundBuilder::Claim, RoundBuilder::Claim> RoundBuilder::claims_of(
    const Path& path) const {
  switch (path.shape) {
    case Shape::pair: return {ring_claim(path.a, path.rails), ring_claim(path.b, path.rails)};
    case Shape::write: return {{.tx = path.rails}, {.rx = path.rails}};
    case Shape::alone: return {ring_claim(path.a, kEveryRail), {}};
    case Shape::gpu: return {{.gpus = only(path.gpu)}, {}};
  }
  return {};
}

bool RoundBuilder::is_free(NodeId node, const Claim& claim) const {
  const Claim& taken = claims_[node];
  return ((taken.tx & claim.tx) | (taken.rx & claim.rx) | (taken.gpus & claim.gpus)) == 0;
}

void RoundBuilder::take(NodeId node, const Claim& claim) {
  claims_[node].tx |= claim.tx;
  claims_[node].rx |= claim.rx;
  claims_[node].gpus |= claim.gpus;
}

bool RoundBuilder::fits(const Path& path) const {
  const bool network = path.shape == Shape::pair || path.shape == Shape::write;
  const RailSet shared = roster_.rails(path.a) & roster_.rails(path.b);
  if (network && (path.a == path.b || path.rails == 0 || (path.rails & ~shared) != 0)) return false;
  if (path.shape == Shape::write && path.memory == Memory::gpu &&
      std::min(roster_.gpus(path.a), roster_.gpus(path.b)) == 0) {
    return false;
  }
  const auto [at_a, at_b] = claims_of(path);
  if (!is_free(path.a, at_a) || !is_free(path.b, at_b)) return false;
  if (!is_quiet()) return true;
  const auto is_in_use = [&](const Gateway& gateway) { return gateways_in_use_.contains(gateway); };
  if (std::ranges::any_of(suspect_gateways(path), is_in_use)) return false;
  const std::vector<UplinkLane> lanes = lanes_of(path, roster_);
  return std::all_of(lanes.begin(), lanes.end(), [&](const UplinkLane& lane) {
    const auto found = load_.find(lane);
    return found == load_.end() || found->second < kQuietUplinkLoad;
  });
}

bool RoundBuilder::add(const Path& path) {
  if (!fits(path)) return false;
  if (is_quiet()) {
    for (const UplinkLane& lane : lanes_of(path, roster_)) ++load_[lane];
    for (const Gateway& gateway : suspect_gateways(path)) gateways_in_use_.insert(gateway);
  }
  switch (path.shape) {
    case Shape::pair: return add_ring({path.a, path.b}, path.rails, path.algorithm);
    case Shape::alone: return add_ring({path.a}, roster_.rails(path.a), Algorithm::ring);
    case Shape::write:
      return add_write({path.a, lowest(path.rails)}, {path.b, lowest(path.rails)}, path.memory);
    case Shape::gpu:
      take(path.a, claims_of(path).first);
      push(RankProbe{path.a, path.gpu}, path.a, 1, 1);
  }
  return true;
}

bool RoundBuilder::add_ring(const std::vector<NodeId>& nodes, RailSet rails, Algorithm algorithm) {
  return add_collective(nodes, rails, algorithm, {arithmetic_.size_for(nodes, rails)});
}

bool RoundBuilder::add_sweep(const std::vector<NodeId>& nodes, RailSet rails, Algorithm algorithm) {
  return add_collective(nodes, rails, algorithm, arithmetic_.sweep_sizes(nodes, rails));
}

bool RoundBuilder::add_collective(const std::vector<NodeId>& nodes, RailSet rails,
                                  Algorithm algorithm, std::vector<Bytes> sizes) {
  bool whole_nodes = true;
  for (const NodeId node : nodes) {
    if (!is_free(node, ring_claim(node, rails))) return false;
    whole_nodes = whole_nodes && roster_.rails(node) == rails;
  }
  for (const NodeId node : nodes) take(node, ring_claim(node, rails));
  const std::size_t size_count = sizes.size();
  push(Collective{nodes, std::move(sizes), algorithm,
                  whole_nodes ? std::vector<int>() : each(rails)},
       nodes[0], nodes.size(), size_count);
  return true;
}

bool RoundBuilder::add_write(Port from, Port to, Memory memory) {
  const Claim sending{.tx = only(from.rail)};
  const Claim receiving{.rx = only(to.rail)};
  if (!has(roster_.rails(from.node), from.rail) || !has(roster_.rails(to.node), to.rail) ||
      !is_free(from.node, sending) || !is_free(to.node, receiving)) {
    return false;
  }
  take(from.node, sending);
  take(to.node, receiving);
  push(Write{from, to, memory}, from.node, 2, 1);
  return true;
}

void RoundBuilder::push(decltype(Trial::what) what, NodeId node, std::size_t nodes,
                        std::size_t sizes) {
  const Seconds duration = arithmetic_.duration_for(node);
  round_.trials.push_back(
      {std::move(what), duration, arithmetic_.timeout_for(duration, nodes, sizes)});
}

std::optional<Round> RoundBuilder::finish() {
  if (round_.trials.empty()) return {};
  return std::move(round_);
}

}  // namespace culprit::search
