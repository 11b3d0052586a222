#include "orchestrator/search/readings.h"

#include <algorithm>

#include "common/statistics.h"
#include "orchestrator/search/ring_grades.h"
#include "orchestrator/search/round_builder.h"
#include "orchestrator/search/yardstick.h"

namespace culprit::search {
namespace {

// When this share of the trials that we crowded onto uplinks is slow, the crowding is to blame.
constexpr double kCrowdingShare = 0.75;

bool is_evidence(Stage stage) {
  return stage != Stage::calibrate && stage != Stage::spine && stage != Stage::experiment;
}

bool takes_only_active_nodes(const Trial& trial, const Roster& roster) {
  if (const auto* probe = std::get_if<RankProbe>(&trial.what)) return roster.is_active(probe->node);
  if (const auto* write = std::get_if<Write>(&trial.what)) {
    return roster.is_active(write->from.node) && roster.is_active(write->to.node);
  }
  const std::vector<NodeId>& nodes = std::get<Collective>(trial.what).nodes;
  return std::all_of(nodes.begin(), nodes.end(),
                     [&](NodeId node) { return roster.is_active(node); });
}

class Grader {
 public:
  Grader(const Observations& observations, const Roster& roster, const Arithmetic& arithmetic)
      : observations_(observations),
        roster_(roster),
        arithmetic_(arithmetic),
        levels_(roster.kinds().size()) {}

  Readings run() {
    collect();
    grade_pairs();
    grade_others();
    grade_gpu_figures();
    discount_crowding();
    grade_rings(readings_, levels_, observations_, roster_, arithmetic_);
    return std::move(readings_);
  }

 private:
  const Result& result_of(const Reading& reading) const {
    return observations_.rounds[reading.ref.round].results[reading.ref.trial];
  }

  void collect() {
    readings_.of_node.resize(roster_.size());
    for (int r = 0; r < std::ssize(observations_.rounds); ++r) {
      const MeasuredRound& round = observations_.rounds[r];
      if (!is_evidence(round.stage)) continue;
      for (int t = 0; t < std::ssize(round.trials); ++t) {
        if (takes_only_active_nodes(round.trials[t], roster_)) collect_trial(round, {r, t});
      }
    }
  }

  void collect_trial(const MeasuredRound& round, TrialRef ref) {
    const Trial& trial = round.trials[ref.trial];
    const Result& result = round.results[ref.trial];
    const auto* ring = std::get_if<Collective>(&trial.what);
    const std::optional<Path> path = path_of(trial, roster_);
    const bool sweeps = round.stage == Stage::sweep || round.stage == Stage::job_sweep ||
                        round.stage == Stage::verify;
    if (ring != nullptr && ring->nodes.size() > 1 && (sweeps || round.stage == Stage::groups)) {
      readings_.rings.push_back(
          {.ring = ring, .rails = roster_.rails_of(*ring), .ref = ref, .speed = speed_of(result)});
    }
    // A sweep's sizes are the user's, so it does not compare with other pairs.
    if (!path || sweeps) return;

    const auto index = static_cast<int>(readings_.all.size());
    Reading& reading = readings_.all.emplace_back(Reading{.path = *path,
                                                          .ref = ref,
                                                          .stage = round.stage,
                                                          .status = result.status,
                                                          .speed = speed_of(result),
                                                          .host_limited = result.host_limited});
    if (result.status != Status::ok) reading.outcome = outcome_of_failure(result.status);
    readings_.of_node[path->a].push_back(index);
    if (path->between_nodes()) readings_.of_node[path->b].push_back(index);
    reading.capped =
        path->shape == Shape::pair && arithmetic_.is_capped_inside(path->a, path->rails);
    ceilings_.push_back(ceiling_of(*path, ring));
    if (result.status == Status::ok && !result.samples.empty())
      classes_[class_of(*path, roster_)].push_back(index);
  }

  Bandwidth ceiling_of(const Path& path, const Collective* ring) const {
    const NodeKind& kind = roster_.kind_of(path.a);
    const std::array ends{path.a, path.b};
    if (path.shape == Shape::write)
      return kind.wire.value_or(arithmetic_.ceiling(ends, path.rails));
    if (path.shape == Shape::pair) {
      return at_size(arithmetic_.ceiling(ends, path.rails),
                     arithmetic_.ring_latency(ends, path.rails), ring->sizes.back());
    }
    if (path.shape == Shape::alone && kind.inside_busbw) {
      return *kind.inside_busbw / observations_.settings.thresholds.ring_efficiency;
    }
    return Bandwidth::from_gbytes(1);
  }

  bool knows_rate(const TrialClass& trials) const {
    const NodeKind& kind = roster_.kinds()[trials.kind];
    switch (trials.shape) {
      case Shape::pair: return arithmetic_.ring_wire(trials.kind).has_value();
      case Shape::write: return kind.wire.has_value();
      case Shape::alone: return kind.inside_busbw.has_value();
      case Shape::gpu: return false;
    }
    return false;
  }

  // Trials that confirm are mostly of suspects. Of those, only writes are peers: the controls, and
  // any that is as fast as a healthy ring.
  Peers peers_among(const std::vector<int>& members) const {
    Peers peers;
    for (const int index : members) {
      const Reading& reading = readings_.all[index];
      const Path& path = reading.path;
      const bool control = path.shape == Shape::write &&
                           (((doubted_[path.a] | doubted_[path.b]) & path.rails) == 0 ||
                            reading.speed.typical / ceilings_[index] >=
                                levels_[roster_.kind_index(path.a)].value_or(1));
      if (reading.stage != Stage::confirm || control)
        peers.add(result_of(reading), ceilings_[index]);
    }
    return peers;
  }

  void grade_class(const TrialClass& trials, const Peers& peers, std::optional<double> related) {
    const Thresholds& thresholds = observations_.settings.thresholds;
    const bool rate_known = knows_rate(trials);
    if (!rate_known && !related && !peers.level()) return;
    const Yardstick yardstick = make_yardstick(peers, related, rate_known, thresholds);
    for (const int index : classes_[trials]) {
      Reading& reading = readings_.all[index];
      yardstick.grade(reading, ceilings_[index]);
      const bool reached_wire = rate_known && reading.outcome == Outcome::fast;
      if (reading.host_limited && !reached_wire && reading.path.between_nodes())
        reading.outcome = Outcome::unjudged;
    }
  }

  void grade_pairs() {
    std::map<TrialClass, Peers> peers;
    for (const auto& [trials, members] : classes_) {
      if (trials.shape != Shape::pair) continue;
      const std::optional<double> level = (peers[trials] = peers_among(members)).level();
      if (trials.algorithm == Algorithm::ring)
        levels_[trials.kind] = std::max(levels_[trials.kind], level);
    }
    for (const auto& [trials, own] : peers) {
      // Left to itself NCCL may pick a tree, which beats the ring by an amount that says nothing.
      grade_class(trials, trials.algorithm == Algorithm::ring ? own : Peers{},
                  levels_[trials.kind]);
    }
    doubted_.resize(roster_.size());
    for (const Reading& reading : readings_.all) {
      if (reading.path.shape != Shape::pair || !reading.is_bad()) continue;
      doubted_[reading.path.a] |= reading.path.rails;
      doubted_[reading.path.b] |= reading.path.rails;
    }
  }

  // What writes with no peers of their own should reach: as much as from the other memory, or
  // failing that, as much as a ring.
  std::optional<double> write_level(TrialClass trials) const {
    const bool has_peers = peers_among(classes_.at(trials)).level().has_value();
    trials.memory = trials.memory == Memory::gpu ? Memory::host : Memory::gpu;
    const auto other = classes_.find(trials);
    if (has_peers || other == classes_.end()) return levels_[trials.kind];
    return std::max(levels_[trials.kind], peers_among(other->second).level());
  }

  void grade_others() {
    for (const auto& [trials, members] : classes_) {
      if (trials.shape == Shape::pair) continue;
      const bool same_scale = trials.shape == Shape::write && !observations_.settings.expect;
      grade_class(trials, peers_among(members), same_scale ? write_level(trials) : std::nullopt);
    }
  }

  // A GPU is as slow as the worst of its separate speeds.
  void grade_gpu_figures() {
    for (const auto& [trials, members] : classes_) {
      if (trials.shape != Shape::gpu) continue;
      std::map<std::string, Peers> peers;
      for (const int index : members) {
        if (readings_.all[index].stage == Stage::confirm) continue;
        for (const auto& [name, value] : result_of(readings_.all[index]).figures) {
          if (value > 0) peers[name].efficiencies.push_back(value);
        }
      }
      for (const auto& [name, own] : peers) {
        grade_figure(members, name,
                     make_yardstick(own, {}, false, observations_.settings.thresholds));
      }
    }
  }

  void grade_figure(const std::vector<int>& members, const std::string& name,
                    const Yardstick& yardstick) {
    for (const int index : members) {
      Reading& reading = readings_.all[index];
      const auto& figures = result_of(reading).figures;
      const auto figure = figures.find(name);
      if (figure == figures.end()) continue;
      const double share = figure->second / yardstick.healthy;
      if (share <= reading.share) reading.weakest_figure = &figure->first;
      reading.share = std::min(reading.share, share);
      if (figure->second < yardstick.slow_line) reading.outcome = Outcome::slow;
    }
  }

  // Where most of a leaf's nodes send across its uplink at once, slowness may be our own doing.
  void discount_crowding() {
    std::map<std::pair<int, UplinkLane>, int> load;
    for (const Reading& reading : readings_.all) {
      for (const UplinkLane& lane : lanes_of(reading.path, roster_))
        ++load[{reading.ref.round, lane}];
    }
    std::map<int, std::vector<Reading*>> crowded;
    for (Reading& reading : readings_.all) {
      for (const UplinkLane& lane : lanes_of(reading.path, roster_)) {
        const auto members = std::ssize(roster_.leaves()[std::get<0>(lane)].members);
        if (load[{reading.ref.round, lane}] <= std::max<std::ptrdiff_t>(2, members / 2)) continue;
        crowded[reading.ref.round].push_back(&reading);
        break;
      }
    }
    for (auto& [round, readings] : crowded) {
      const auto total = static_cast<double>(readings.size());
      std::erase_if(readings,
                    [](const Reading* reading) { return reading->outcome != Outcome::slow; });
      if (static_cast<double>(readings.size()) < kCrowdingShare * total) continue;
      for (Reading* reading : readings) reading->outcome = Outcome::unjudged;
    }
  }

  const Observations& observations_;
  const Roster& roster_;
  const Arithmetic& arithmetic_;
  Readings readings_;
  std::vector<Bandwidth> ceilings_;  // beside readings_.all
  std::map<TrialClass, std::vector<int>> classes_;
  std::vector<std::optional<double>> levels_;  // the pairs' efficiency, by kind
  std::vector<RailSet> doubted_;               // by node: rails on which a pair went badly
};

}  // namespace

Speed speed_of(const Result& result) {
  if (result.status != Status::ok || result.samples.empty()) return {};
  const auto [worst, best] = std::minmax_element(result.samples.begin(), result.samples.end());
  return {*worst, median(result.samples), *best};
}

Readings grade(const Observations& observations, const Roster& roster,
               const Arithmetic& arithmetic) {
  return Grader(observations, roster, arithmetic).run();
}

}  // namespace culprit::search
