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
      analysis.rounds_of(Stage::confirm) > 0)
    return {};
  const std::vector<NodeId> nodes = analysis.roster.networked();
  const Group all{nodes, analysis.roster.common_rails(nodes)};
  if (all.rails == 0) return {};
  Halving halving(analysis, log, false);
  halving.split(all);
  if (nodes.size() == 2 && analysis.rounds_of(Stage::groups) == 0) halving.measure(all);
  return halving.finish();
}

}  // namespace

std::optional<Round> next_narrowing(const Analysis& analysis, const RingLog& log) {
  std::optional<Round> round = next_halves(analysis, log);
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
