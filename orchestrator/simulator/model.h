#pragma once

#include <map>
#include <random>
#include <tuple>

#include "orchestrator/cluster/cluster.h"
#include "orchestrator/simulator/scenario.h"

namespace culprit {

// A cluster that answers from a scenario. A trial runs at the speed of the worst part that it
// crosses. Its figures show how the search reasons, and never how hardware behaves.
class Model : public Cluster {
 public:
  explicit Model(Scenario scenario);

  const Inventory& inventory() const override { return inventory_; }
  std::vector<Result> run(const std::vector<Trial>& trials, Deadline deadline) override;

  // The scenario's number for the node at this place in the hostfile.
  NodeId number_of(NodeId listed) const { return numbers_[listed]; }

 private:
  // In the scenario's numbers.
  struct Flow {
    Port from;
    Port to;
  };
  using Uplink = std::tuple<int, int, bool>;  // leaf, rail, and whether the flow climbs

  std::vector<int> rails_of(const Collective& ring) const;
  std::vector<Flow> flows_of(const Trial& trial) const;
  int leaf_of(NodeId node) const { return node / scenario_.leaf_size; }
  int fabric_of(Port port) const;
  std::vector<Uplink> uplinks_of(const Flow& flow) const;
  bool is_on_flow(const Fault& fault, const Flow& flow) const;
  bool bears_on(const Fault& fault, const Trial& trial, const std::vector<Flow>& flows) const;
  Result measure(const Trial& trial, const std::vector<Flow>& flows,
                 const std::map<Uplink, int>& load);
  Bandwidth peak(const Trial& trial, double network, double inside) const;
  Bandwidth with_latency(const Trial& trial, Bandwidth peak, Bytes size) const;
  double draw();  // from 0 to 1
  double left_by_other_traffic();
  double jitter();

  Scenario scenario_;
  std::mt19937 random_;
  std::vector<NodeId> numbers_;
  std::vector<double> quality_;  // no two healthy nodes are quite alike
  Inventory inventory_;
};

}  // namespace culprit
