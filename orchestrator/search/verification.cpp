#include "orchestrator/search/verification.h"

#include <algorithm>

#include "common/natural_order.h"
#include "orchestrator/search/ring_grades.h"
#include "orchestrator/search/yardstick.h"

namespace culprit::search {
namespace {

// With this share of all pairs swinging, halving would only chase the congestion about.
constexpr double kWidespreadSwings = 0.15;
// Left to its own settings, the job should come near the forced ring.
constexpr double kJobShareOfRing = 0.8;

class Verifier {
 public:
  Verifier(const Analysis& analysis, const RingLog& log, const std::vector<Ruling>& rulings)
      : analysis_(analysis), log_(log), rulings_(rulings) {}

  Verification run() {
    std::vector<NodeId> without;
    while (true) {
      const Remainder remainder = remainder_of(analysis_, rulings_, without);
      result_.ring = {remainder.nodes, remainder.rails};
      result_.ending = Ending::not_run;
      if (!remainder.sound || remainder.nodes.size() < 2 || remainder.rails == 0) break;
      result_.ending = examine(result_.ring);
      if (result_.ending == Ending::fine && job_lags_the_ring()) {
        result_.ring.algorithm = Algorithm::automatic;
        result_.ending = examine(result_.ring);
      }
      if (result_.faults.size() == without.size()) break;
      without.push_back(result_.faults.back().node);
    }
    return std::move(result_);
  }

 private:
  Ending examine(const Group& ring) {
    if (!is_settled(ring)) return Ending::unfinished;
    if (log_.standing(ring) != Standing::bad) return examine_in_pieces(ring);

    if (const std::optional<Group> tidy = tidier_order(ring)) {
      if (!is_settled(*tidy)) return Ending::unfinished;
      if (log_.standing(*tidy) == Standing::fine) {
        result_.mended = tidy;
        return Ending::scattered;
      }
    }
    if (drops(range_of(log_.readings(ring))) && analysis_.noise.unsteady > kWidespreadSwings)
      return Ending::congested;
    if (!analysis_.slow_under_load.empty()) return Ending::under_load;
    Halving halving(analysis_, log_, true);
    halving.split(ring);
    return conclude(halving, ring);
  }

  // A ring that is mostly latency would hide a fault that shows only in groups.
  Ending examine_in_pieces(const Group& ring) {
    if (log_.standing(ring) == Standing::unjudged) return Ending::unjudged;
    if (latency_share(*log_.readings(ring).back()->ring, ring.rails, analysis_.arithmetic) <= 1)
      return Ending::fine;
    const std::size_t size = ring.nodes.size();
    std::size_t pieces = 2;
    while (size / pieces > 4 && !is_sharp(ring.part(0, size / pieces))) pieces *= 2;
    if (size / pieces < 3) return Ending::fine;
    Halving halving(analysis_, log_, true);
    bool bad = false;
    for (std::size_t i = 0; i < pieces; ++i) {
      const Group piece = ring.part(size * i / pieces, size * (i + 1) / pieces);
      // Among many pieces one is often slow by chance, and a repeat costs less than halving it.
      if (log_.standing(piece) == Standing::doubtful) {
        halving.measure(piece);
      } else {
        halving.look_at(piece);
      }
      bad = bad || log_.standing(piece) == Standing::bad;
    }
    if (bad) return conclude(halving, ring);
    result_.next = halving.finish();
    return result_.next ? Ending::unfinished : Ending::fine;
  }

  bool is_sharp(const Group& group) const {
    const Collective ring{group.nodes, {analysis_.arithmetic.size_for(group.nodes, group.rails)}};
    return latency_share(ring, group.rails, analysis_.arithmetic) < kSharpLatencyShare;
  }

  Ending conclude(Halving& halving, const Group& ring) {
    if (const std::optional<GroupFault> fault = halving.pad()) {
      result_.faults.push_back(*fault);
      return Ending::unfinished;
    }
    result_.next = halving.finish();
    if (result_.next) return Ending::unfinished;
    const std::vector<const RingReading*>& readings = log_.readings(ring);
    if (std::ranges::count(readings, Outcome::wrong, &RingReading::outcome) > 0)
      return Ending::wrong;
    if (drops(range_of(readings))) return Ending::congested;
    result_.slow_whole = halving.slow_whole();
    return result_.slow_whole ? Ending::size_bound : Ending::unexplained;
  }

  // One slow sweep proves nothing, so it is repeated until it is clearly one thing or the other.
  bool is_settled(const Group& ring) {
    const Standing standing = log_.standing(ring);
    if (standing != Standing::untried && standing != Standing::doubtful) return true;
    RoundBuilder round = analysis_.begin(Stage::verify);
    round.add_sweep(ring.nodes, ring.rails, ring.algorithm);
    result_.next = round.finish();
    return false;
  }

  // Leaf by leaf. Where the leaves are not known, hosts are mostly numbered along the racks.
  std::optional<Group> tidier_order(const Group& ring) const {
    Group tidy = ring.with(analysis_.roster.by_leaf(ring.nodes));
    if (analysis_.roster.leaves().empty()) {
      const std::vector<Node>& nodes = analysis_.observations.inventory.nodes;
      std::ranges::sort(tidy.nodes, [&](NodeId a, NodeId b) {
        return natural_less(nodes[a].name, nodes[b].name);
      });
    }
    std::vector<std::ptrdiff_t> place(analysis_.roster.size());
    for (std::ptrdiff_t i = 0; i < std::ssize(tidy.nodes); ++i) place[tidy.nodes[i]] = i;
    std::size_t jumps = 0;
    for (std::size_t i = 1; i < ring.nodes.size(); ++i)
      jumps += std::abs(place[ring.nodes[i]] - place[ring.nodes[i - 1]]) > 1 ? 1 : 0;
    if (4 * jumps <= ring.nodes.size()) return {};
    return tidy;
  }

  bool job_lags_the_ring() const {
    const RingReading* forced = nullptr;
    for (const RingReading& reading : analysis_.readings.rings) {
      const Stage stage = analysis_.observations.rounds[reading.ref.round].stage;
      if (stage == Stage::sweep) forced = &reading;
      if (stage != Stage::job_sweep || !reading.below_line || forced == nullptr) continue;
      return !forced->below_line || reading.speed.typical < forced->speed.typical * kJobShareOfRing;
    }
    return false;
  }

  const Analysis& analysis_;
  const RingLog& log_;
  const std::vector<Ruling>& rulings_;
  Verification result_;
};

}  // namespace

Verification verify(const Analysis& analysis, const RingLog& log,
                    const std::vector<Ruling>& rulings) {
  return Verifier(analysis, log, rulings).run();
}

}  // namespace culprit::search
