#pragma once

#include <optional>
#include <span>

#include "orchestrator/search/roster.h"

namespace culprit::search {

// What the hardware allows, and from that, how large and how long a trial should be.
class Arithmetic {
 public:
  Arithmetic(const Observations& observations, const Roster& roster);

  // One NIC's share of a healthy ring, before overheads. Nothing if only peers can judge.
  std::optional<Bandwidth> ring_wire(int kind) const;
  // The ceiling of a ring's busbw: its slowest kind's NICs, or the links inside its nodes. Where
  // no rate is known it is in proportion to the rails, and means nothing by itself.
  Bandwidth ceiling(std::span<const NodeId> nodes, RailSet rails) const;
  bool knows_rate(std::span<const NodeId> nodes) const;
  // Whether the links inside the nodes hold the ring below its NICs, and so could hide a slow one.
  bool is_capped_inside(NodeId node, RailSet rails) const;

  // What a ring pays whatever the size: a step for each rank.
  Seconds ring_latency(std::span<const NodeId> nodes, RailSet rails) const;

  Bytes size_for(std::span<const NodeId> nodes, RailSet rails) const;
  std::vector<Bytes> sweep_sizes(std::span<const NodeId> nodes, RailSet rails) const;
  Seconds duration_for(NodeId node) const;
  Seconds timeout_for(Seconds duration, std::size_t nodes, std::size_t sizes) const;

 private:
  void read_calibration(const MeasuredRound& round);
  void read_insides(const MeasuredRound& round);
  void read_curve(const Trial& trial, const Result& result);
  int ranks_in(std::span<const NodeId> nodes, RailSet rails) const;
  Bandwidth pace(int kind) const;

  const Observations& observations_;
  const Roster& roster_;
  std::optional<Bandwidth> calibrated_;
  std::vector<std::optional<Bandwidth>> inside_;  // measured, by kind
  Seconds longest_step_;
  Seconds step_;  // measured, where a sweep's curve shows it
};

// busbw at one size, of a ring that reaches `peak` at the largest.
Bandwidth at_size(Bandwidth peak, Seconds latency, Bytes size);

}  // namespace culprit::search
