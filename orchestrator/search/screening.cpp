#include "orchestrator/search/screening.h"

#include <algorithm>
#include <functional>
#include <map>

namespace culprit::search {
namespace {

constexpr std::size_t kCalibrationPairs = 4;
// Below this many nodes, every pair is needed as a peer of the others.
constexpr std::size_t kFewNodes = 8;
// Where the leaves are not known, a survey sends at most this many flows across each boundary.
constexpr std::uint32_t kWidestBlindShift = 4;
constexpr int kSpineRounds = 3;

class Screening {
 public:
  Screening(const Observations& observations, const Roster& roster, const Arithmetic& arithmetic)
      : observations_(observations),
        roster_(roster),
        arithmetic_(arithmetic),
        nodes_(roster.networked()) {}

  std::optional<Round> next() {
    list_steps();
    return first_not_run();
  }

  std::optional<Round> next_pairs() {
    list_pair_steps();
    return first_not_run();
  }

 private:
  using Fill = std::function<void(RoundBuilder&)>;

  std::optional<Round> first_not_run() const {
    std::map<Stage, int> done;
    for (const MeasuredRound& round : observations_.rounds) ++done[round.stage];
    for (const auto& [stage, fill] : steps_) {
      if (done[stage]-- > 0) continue;
      RoundBuilder round(stage, roster_, arithmetic_);
      fill(round);
      if (round.size() > 0) return round.finish();
    }
    return {};
  }

  void list_steps() {
    const SearchSettings& settings = observations_.settings;
    const bool rate_known = arithmetic_.knows_rate(nodes_);
    if (!rate_known) step(Stage::calibrate, [this](auto& round) { calibrate(round); });
    step(Stage::sweep, [this](auto& round) { sweep(round, Algorithm::ring); });
    // Buffers sized for the ports' rate never finish on a fabric that is far slower.
    if (rate_known && host_sweep_timed_out())
      step(Stage::calibrate, [this](auto& round) { calibrate(round); });
    if (observations_.inventory.backend != Backend::host) {
      step(Stage::job_sweep, [this](auto& round) { sweep(round, Algorithm::automatic); });
    }
    step(Stage::inside, [this](auto& round) { insides(round); });
    step(Stage::gpus, [this](auto& round) { gpus(round); });
    if (settings.strategy == Strategy::automatic) list_pair_steps();
    if (settings.survey) {
      for (const bool back : {false, true})
        step(Stage::survey, [this, back](auto& round) { survey(round, back); });
    }
    for (int turn = 1; settings.stress_spine && turn <= kSpineRounds; ++turn) {
      step(Stage::spine, [this, turn](auto& round) { spine(round, turn); });
    }
  }

  // Each hop of the job's ring is a pair in one of two rounds, so each node meets two others. One
  // round takes the rails together, as the job does, and the other takes them apart.
  void list_pair_steps() {
    if (roster_.is_scattered(nodes_))
      step(Stage::pairs, [this](auto& round) { pairs_within_leaves(round); });
    step(Stage::pairs, [this](auto& round) { pairs(round, 0, false); });
    step(Stage::pairs, [this](auto& round) { pairs(round, 1, true); });
    step(Stage::pairs, [this](auto& round) { closing_hops(round); });
  }

  void step(Stage stage, Fill fill) { steps_.emplace_back(stage, std::move(fill)); }

  bool host_sweep_timed_out() const {
    return observations_.inventory.backend == Backend::host &&
           std::any_of(observations_.rounds.begin(), observations_.rounds.end(),
                       [](const MeasuredRound& round) {
                         return round.stage == Stage::sweep && !round.results.empty() &&
                                round.results[0].status == Status::timeout;
                       });
  }

  void calibrate(RoundBuilder& round) const {
    for (std::size_t i = 0; i + 1 < nodes_.size() && i < 2 * kCalibrationPairs; i += 2) {
      for (const int rail : each(roster_.rails(nodes_[i]))) {
        if (!is_up(nodes_[i], rail) || !is_up(nodes_[i + 1], rail)) continue;
        round.add(write_path(nodes_[i], nodes_[i + 1], rail, Memory::host));
      }
    }
  }

  bool is_up(NodeId node, int rail) const {
    const Nic* nic = observations_.inventory.nodes[node].nic_on(rail);
    return nic != nullptr && nic->up;
  }

  void sweep(RoundBuilder& round, Algorithm algorithm) const {
    const RailSet rails = roster_.common_rails(nodes_);
    if (nodes_.size() > 1 && rails != 0) round.add_sweep(nodes_, rails, algorithm);
  }

  void insides(RoundBuilder& round) const {
    for (const NodeId node : roster_.active()) {
      if (roster_.gpus(node) > 1) round.add(alone_path(node));
    }
  }

  void gpus(RoundBuilder& round) const {
    for (const NodeId node : roster_.active()) {
      for (int gpu = 0; gpu < roster_.gpus(node); ++gpu) round.add(gpu_path(node, gpu));
    }
  }

  void add_pair(RoundBuilder& round, NodeId a, NodeId b, bool by_rail) const {
    const Path whole = pair_path(roster_, a, b);
    if (!by_rail && !arithmetic_.is_capped_inside(a, whole.rails)) {
      round.add(whole);
      return;
    }
    for (const int rail : each(whole.rails)) round.add(pair_path(roster_, a, b, only(rail)));
  }

  void pairs_along(RoundBuilder& round, const std::vector<NodeId>& ring, std::size_t first,
                   bool by_rail) const {
    const std::size_t size = ring.size();
    for (std::size_t i = first; i + 1 < size + (size % 2 == 0 ? 1 : 0); i += 2) {
      add_pair(round, ring[i], ring[(i + 1) % size], by_rail);
    }
  }

  void pairs(RoundBuilder& round, std::size_t first, bool by_rail) const {
    for (const NodeKind& kind : roster_.kinds()) pairs_along(round, kind.members, first, by_rail);
  }

  void pairs_within_leaves(RoundBuilder& round) const {
    for (const NodeKind& kind : roster_.kinds())
      pairs_along(round, roster_.by_leaf(kind.members), 0, false);
  }

  // An odd ring has one hop left over. In a large one it can wait for a later round.
  void closing_hops(RoundBuilder& round) const {
    for (const NodeKind& kind : roster_.kinds()) {
      if (kind.members.size() % 2 == 0 || kind.members.size() >= kFewNodes) continue;
      add_pair(round, kind.members.back(), kind.members.front(), false);
    }
  }

  void shift(RoundBuilder& round, const std::vector<NodeId>& circle, std::size_t places,
             bool back) const {
    for (std::size_t i = 0; i < circle.size(); ++i) {
      NodeId from = circle[i];
      NodeId to = circle[(i + places) % circle.size()];
      if (back) std::swap(from, to);
      for (const int rail : each(roster_.rails(from)))
        round.add(write_path(from, to, rail, roster_.job_memory(from)));
    }
  }

  // A kind's nodes, cut where the leaf changes. A node alone under its leaf joins the circle
  // before.
  std::vector<std::vector<NodeId>> circles_of(const NodeKind& kind) const {
    const std::vector<NodeId> order = roster_.by_leaf(kind.members);
    std::vector<std::vector<NodeId>> circles(1);
    for (std::size_t i = 0; i < order.size(); ++i) {
      const int leaf = roster_.first_leaf(order[i]);
      const bool has_company = i + 1 < order.size() && roster_.first_leaf(order[i + 1]) == leaf;
      if (circles.back().size() > 1 && leaf != roster_.first_leaf(order[i - 1]) && has_company)
        circles.emplace_back();
      circles.back().push_back(order[i]);
    }
    return circles;
  }

  void survey(RoundBuilder& round, bool back) const {
    for (const NodeKind& kind : roster_.kinds()) {
      for (const std::vector<NodeId>& circle : circles_of(kind)) {
        if (circle.size() < 2) continue;
        auto choices = static_cast<std::uint32_t>(circle.size() - 1);
        if (roster_.first_leaf(circle[0]) < 0) choices = std::min(choices, kWidestBlindShift);
        shift(round, circle, 1 + observations_.settings.rotation % choices, back);
      }
    }
  }

  // A quarter, a half and three quarters of the way round, so that nearly every flow leaves its
  // leaf.
  void spine(RoundBuilder& round, int turn) const {
    for (const NodeKind& kind : roster_.kinds()) {
      const std::size_t places =
          std::max<std::size_t>(1, kind.members.size() * turn / (kSpineRounds + 1));
      shift(round, roster_.by_leaf(kind.members), places, false);
    }
  }

  const Observations& observations_;
  const Roster& roster_;
  const Arithmetic& arithmetic_;
  std::vector<NodeId> nodes_;
  std::vector<std::pair<Stage, Fill>> steps_;
};

}  // namespace

std::optional<Round> next_screening(const Observations& observations, const Roster& roster,
                                    const Arithmetic& arithmetic) {
  return Screening(observations, roster, arithmetic).next();
}

std::optional<Round> next_pairs(const Observations& observations, const Roster& roster,
                                const Arithmetic& arithmetic) {
  return Screening(observations, roster, arithmetic).next_pairs();
}

}  // namespace culprit::search
