#include "orchestrator/search/plan.h"
#include "orchestrator/search/follow_up.h"
#include "orchestrator/search/screening.h"
#include "orchestrator/search/search.h"

namespace culprit {
namespace search {
namespace {

// Halving 16,384 nodes twice over takes fewer. It bounds a search that noise keeps alive.
constexpr std::size_t kMostRounds = 120;

// The textbook procedure. The first split is made even if the sweep passes, since a mild fault
// shows only beside a healthy half.
std::optional<Round> next_halves(const Analysis& analysis, const RingLog& log) {
  if (analysis.observations.settings.strategy != Strategy::halves ||
      analysis.rounds_of(Stage::confirm) + analysis.rounds_of(Stage::pairs) > 0)
    return {};
  const std::vector<NodeId> nodes = analysis.roster.networked();
  const Group all{nodes, analysis.roster.common_rails(nodes)};
  if (all.rails == 0) return {};
  Halving halving(analysis, log, false);
  halving.split(all);
  if (nodes.size() == 2 && analysis.rounds_of(Stage::groups) == 0) halving.measure(all);
  return halving.finish();
}

// Halving ends at one slow pair, and takes one of its nodes to be at fault. Where the evidence
// says otherwise, or a group's busbw is no measure of its NICs, it takes every hop to see the
// shape.
bool needs_every_hop(const Analysis& analysis) {
  if (analysis.observations.settings.strategy != Strategy::halves) return false;
  if (analysis.rounds_of(Stage::pairs) > 0 ||
      !analysis.arithmetic.knows_rate(analysis.roster.networked()))
    return true;
  const auto hides_nics = [&](const NodeKind& kind) {
    return analysis.arithmetic.is_capped_inside(kind.members[0], kind.rails);
  };
  if (std::ranges::any_of(analysis.roster.kinds(), hides_nics)) return true;
  int in_the_network = 0;
  for (const Case& open : analysis.cases) {
    if (!analysis.readings.all[open.bad[0]].path.between_nodes()) continue;
    const bool one_node =
        open.suspect.kind == CulpritKind::nic || open.suspect.kind == CulpritKind::node;
    if (!one_node || !open.contradicts.empty() || ++in_the_network > 1) return true;
  }
  return false;
}

}  // namespace

std::optional<Round> next_narrowing(const Analysis& analysis, const RingLog& log) {
  std::optional<Round> round = next_halves(analysis, log);
  if (!round && needs_every_hop(analysis))
    round = next_pairs(analysis.observations, analysis.roster, analysis.arithmetic);
  return round ? round : next_follow_up(analysis);
}

bool is_out_of_rounds(const Observations& observations) {
  return observations.rounds.size() >= kMostRounds;
}

}  // namespace search

std::optional<Round> plan(const Observations& observations) {
  using namespace search;
  if (is_out_of_rounds(observations)) return {};
  {
    const Roster roster(observations);
    if (auto round = next_screening(observations, roster, Arithmetic(observations, roster)))
      return round;
  }
  const Analysis analysis(observations);
  const RingLog log(analysis.readings);
  if (auto round = next_narrowing(analysis, log)) return round;
  return verify(analysis, log, rule_on_cases(analysis)).next;
}

}  // namespace culprit
