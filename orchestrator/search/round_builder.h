#pragma once

#include <map>
#include <set>
#include <tuple>

#include "orchestrator/search/arithmetic.h"
#include "orchestrator/search/boundaries.h"

namespace culprit::search {

// The uplinks that a flow crosses where the topology is known: leaf, rail, and whether it climbs.
using UplinkLane = std::tuple<int, int, bool>;
std::vector<UplinkLane> lanes_of(const Path& path, const Roster& roster);

// Collects a round's trials, and turns away any that would share a GPU or a NIC's direction with
// another. A round that narrows down also keeps uplinks lightly loaded, so that what it reads is
// not congestion of its own making.
class RoundBuilder {
 public:
  RoundBuilder(Stage stage, const Roster& roster, const Arithmetic& arithmetic,
               const Boundaries* boundaries = nullptr);

  bool fits(const Path& path) const;
  bool add(const Path& path);
  bool add_ring(const std::vector<NodeId>& nodes, RailSet rails, Algorithm algorithm);
  // With the whole range of sizes.
  bool add_sweep(const std::vector<NodeId>& nodes, RailSet rails, Algorithm algorithm);
  bool add_write(Port from, Port to, Memory memory);

  bool is_idle(NodeId node) const { return claims_[node] == Claim{}; }
  std::size_t size() const { return round_.trials.size(); }
  // Nothing if no trial was added.
  std::optional<Round> finish();

 private:
  struct Claim {
    RailSet tx = 0;
    RailSet rx = 0;
    std::uint64_t gpus = 0;
    bool operator==(const Claim&) const = default;
  };

  using Gateway = std::tuple<const Boundary*, int, bool>;  // as UplinkLane

  std::vector<Gateway> suspect_gateways(const Path& path) const;
  bool is_quiet() const { return round_.stage == Stage::confirm || round_.stage == Stage::groups; }
  Claim ring_claim(NodeId node, RailSet rails) const;
  std::pair<Claim, Claim> claims_of(const Path& path) const;
  bool is_free(NodeId node, const Claim& claim) const;
  void take(NodeId node, const Claim& claim);
  bool add_collective(const std::vector<NodeId>& nodes, RailSet rails, Algorithm algorithm,
                      std::vector<Bytes> sizes);
  void push(decltype(Trial::what) what, NodeId node, std::size_t nodes, std::size_t sizes);

  const Roster& roster_;
  const Arithmetic& arithmetic_;
  const Boundaries* boundaries_;
  Round round_;
  std::vector<Claim> claims_;
  std::map<UplinkLane, int> load_;
  std::set<Gateway> gateways_in_use_;
};

}  // namespace culprit::search
