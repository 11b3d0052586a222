#include "orchestrator/search/figures.h"

#include <fmt/core.h>

#include <map>

#include "common/text.h"
#include "orchestrator/search/yardstick.h"

namespace culprit::search {
namespace {

// A ring's latency is worth a mention once it takes this much off the expected busbw.
constexpr double kNotableLatency = 0.95;

const MeasuredRound* first_round(const Observations& observations, Stage stage) {
  const auto round = std::ranges::find(observations.rounds, stage, &MeasuredRound::stage);
  return round == observations.rounds.end() || round->trials.empty() ? nullptr : &*round;
}

std::optional<Bandwidth> busbw_of(const MeasuredRound* round) {
  if (round == nullptr || round->results[0].status != Status::ok ||
      round->results[0].samples.empty())
    return {};
  return speed_of(round->results[0]).typical;
}

std::string arithmetic_of(const std::vector<NodeId>& nodes, RailSet rails,
                          const Analysis& analysis) {
  const auto slowest = std::ranges::min(nodes, {}, [&](NodeId node) {
    return analysis.arithmetic.ceiling({&node, 1}, rails);
  });
  const NodeKind& kind = analysis.roster.kind_of(slowest);
  if (analysis.observations.settings.expect || !kind.wire) return "--expect";
  std::string text =
      fmt::format("{} x {}", count_of(count(rails), "NIC"), format_bits(*kind.port_rate));
  if (*kind.wire < *kind.port_rate)
    text += fmt::format(", held to {} each by PCIe,", format_bits(*kind.wire));
  if (analysis.arithmetic.is_capped_inside(slowest, rails))
    text += " behind slower links inside the node";
  return text;
}

void add_sweep_figures(Diagnosis& diagnosis, const Analysis& analysis) {
  const Observations& observations = analysis.observations;
  const MeasuredRound* sweep = first_round(observations, Stage::sweep);
  BusbwFigures& busbw = diagnosis.busbw;
  busbw.job_settings = busbw_of(first_round(observations, Stage::job_sweep));
  busbw.measured = busbw_of(sweep);
  if (sweep == nullptr && analysis.roster.active().size() == 1) {
    busbw.measured = busbw_of(first_round(observations, Stage::inside));
    busbw.expected = analysis.roster.kinds()[0].inside_busbw;
    if (busbw.expected) busbw.arithmetic = "The links between its GPUs";
  }
  const auto* ring = sweep == nullptr ? nullptr : std::get_if<Collective>(&sweep->trials[0].what);
  if (ring == nullptr) return;

  std::vector<NodeId> nodes = ring->nodes;
  std::erase_if(nodes, [&](NodeId node) { return !analysis.roster.is_active(node); });
  std::optional<Bandwidth> peak;
  Seconds latency{0};
  if (!nodes.empty() && analysis.arithmetic.knows_rate(nodes)) {
    const RailSet rails = analysis.roster.common_rails(nodes);
    peak = analysis.arithmetic.ceiling(nodes, rails) *
           observations.settings.thresholds.ring_efficiency;
    latency = analysis.arithmetic.ring_latency(nodes, rails);
    busbw.expected = observations.settings.expect.value_or(*peak);
    busbw.arithmetic = arithmetic_of(nodes, rails, analysis);
    if (const Bandwidth reached = at_size(*peak, latency, ring->sizes.back());
        reached < *peak * kNotableLatency && !observations.settings.expect) {
      busbw.expected = reached;
      busbw.arithmetic +=
          fmt::format(", less the ring's latency at {},", format_size(ring->sizes.back()));
    }
  }
  std::vector<Bandwidth> curve = sweep->results[0].curve;
  if (ring->sizes.size() == 1 && busbw.measured) curve = {*busbw.measured};
  for (std::size_t i = 0; curve.size() == ring->sizes.size() && i < curve.size(); ++i) {
    diagnosis.curve.push_back(
        {ring->sizes[i], curve[i],
         peak ? std::optional(at_size(*peak, latency, ring->sizes[i])) : std::nullopt});
  }
}

// A port's reading is its worse direction's best trial, by the finest sort of trial that it had.
class PortShares {
 public:
  void add(const Reading& reading, NodeId node) {
    const Path& path = reading.path;
    const int fineness = path.shape == Shape::write ? 3 : (count(path.rails) == 1 ? 2 : 1);
    // A slow ring may be the partner's doing, so any ring that did better speaks for the port.
    const bool keeps_coarser = path.shape == Shape::pair;
    for (const bool sends : {true, false}) {
      if (path.shape == Shape::write && (path.a == node) != sends) continue;
      Best& best = sends ? tx_ : rx_;
      if (best.fineness == 3 && fineness < 3) continue;
      best.share = fineness > best.fineness && !keeps_coarser ? reading.share
                                                              : std::max(best.share, reading.share);
      best.fineness = std::max(best.fineness, fineness);
    }
  }
  bool measured() const { return tx_.fineness > 0 && rx_.fineness > 0; }
  double share() const { return std::min(tx_.share, rx_.share); }

 private:
  struct Best {
    int fineness = 0;
    double share = 0;
  };
  Best tx_;
  Best rx_;
};

void add_part_readings(Diagnosis& diagnosis, const Analysis& analysis, NodeId node) {
  std::array<PortShares, kMostRails> ports;
  std::array<std::optional<double>, kMostGpus> gpus;
  for (const int index : analysis.readings.of_node[node]) {
    const Reading& reading = analysis.readings.all[index];
    const Path& path = reading.path;
    if (reading.outcome == Outcome::unjudged || reading.outcome == Outcome::wrong ||
        path.algorithm != Algorithm::ring)
      continue;
    if (path.shape == Shape::gpu)
      gpus.at(path.gpu) = std::max(gpus.at(path.gpu).value_or(0), reading.share);
    if (reading.is_bad() && analysis.is_masked(path, nullptr) && !analysis.is_accused(node))
      continue;
    for (RailSet rest = path.rails; rest != 0; rest &= rest - 1)
      ports.at(lowest(rest)).add(reading, node);
  }
  for (const int rail : each(analysis.roster.rails(node))) {
    if (ports.at(rail).measured())
      diagnosis.readings.push_back({.node = node, .rail = rail, .share = ports.at(rail).share()});
  }
  for (int gpu = 0; gpu < analysis.roster.gpus(node); ++gpu) {
    if (gpus.at(gpu))
      diagnosis.readings.push_back({.node = node, .local_rank = gpu, .share = *gpus.at(gpu)});
  }
}

void add_outcomes(Diagnosis& diagnosis, const Analysis& analysis) {
  for (const MeasuredRound& round : analysis.observations.rounds) {
    std::vector<Outcome>& outcomes = diagnosis.outcomes.emplace_back();
    for (const Result& result : round.results)
      outcomes.push_back(result.status == Status::ok ? Outcome::unjudged
                                                     : outcome_of_failure(result.status));
  }
  for (const RingReading& reading : analysis.readings.rings)
    diagnosis.outcomes[reading.ref.round][reading.ref.trial] = reading.outcome;
  for (std::size_t i = 0; i < analysis.readings.all.size(); ++i) {
    const TrialRef ref = analysis.readings.all[i].ref;
    diagnosis.outcomes[ref.round][ref.trial] = analysis.outcomes_as_measured[i];
  }
}

std::string sort_of(const Trial& trial) {
  if (std::holds_alternative<RankProbe>(trial.what)) return "each GPU alone";
  if (const auto* write = std::get_if<Write>(&trial.what)) {
    if (write->from.rail != write->to.rail) return "writes across rails";
    return write->memory == Memory::gpu ? "writes from GPU memory" : "writes from host memory";
  }
  const auto& ring = std::get<Collective>(trial.what);
  if (ring.nodes.size() == 1) return "all-reduce inside each node";
  if (ring.algorithm == Algorithm::automatic) return "all-reduce with the job's own settings";
  return ring.rails.empty() ? "all-reduce between nodes" : "all-reduce on single rails";
}

}  // namespace

void add_figures(Diagnosis& diagnosis, const Analysis& analysis) {
  add_sweep_figures(diagnosis, analysis);
  for (const NodeId node : analysis.roster.active()) add_part_readings(diagnosis, analysis, node);
  add_outcomes(diagnosis, analysis);
}

std::vector<std::string> what_was_not_checked(const Analysis& analysis) {
  std::vector<std::string> entries;
  const std::vector<NodeId> nodes = analysis.roster.networked();
  if (nodes.size() < 2) {
    entries.emplace_back("the network (that takes two nodes)");
  } else if (!analysis.arithmetic.knows_rate(nodes)) {
    entries.emplace_back(
        "a slowdown that all nodes share (the ports report no real rate, so they were judged "
        "against their peers only: give --link-rate)");
  }
  std::map<std::string, std::string> refused;
  for (const MeasuredRound& round : analysis.observations.rounds) {
    for (std::size_t i = 0; round.stage != Stage::experiment && i < round.trials.size(); ++i) {
      if (round.results[i].status == Status::unsupported)
        refused.try_emplace(sort_of(round.trials[i]), round.results[i].message);
    }
  }
  for (const auto& [sort, message] : refused)
    entries.push_back(
        fmt::format("{} ({})", sort, message.empty() ? "not supported" : printable(message)));
  return entries;
}

}  // namespace culprit::search
