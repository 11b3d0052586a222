#include "orchestrator/search/follow_up.h"

#include <algorithm>

#include "orchestrator/search/cabling.h"
#include "orchestrator/search/coverage.h"
#include "orchestrator/search/inquiry.h"
#include "orchestrator/search/partners.h"

namespace culprit::search {
namespace {

constexpr int kMostFollowUpsInARow = 12;
constexpr int kMostFollowUps = 30;
// Above this share of bad trials, our own load is a likely cause. With no map of the leaves, the
// only way to keep uplinks quiet is then to test few suspects at a time.
constexpr double kLoadedNoise = 0.15;
constexpr std::size_t kMostCasesUnderLoad = 6;
constexpr int kMostRunsOfALoneTrial = 4;
constexpr std::size_t kMostCutsByChance = 4;

bool has_rounds_left(const Analysis& analysis) {
  const std::vector<MeasuredRound>& rounds = analysis.observations.rounds;
  const auto other = std::find_if(rounds.rbegin(), rounds.rend(), [](const MeasuredRound& round) {
    return round.stage != Stage::confirm;
  });
  return other - rounds.rbegin() < kMostFollowUpsInARow &&
         analysis.rounds_of(Stage::confirm) < kMostFollowUps;
}

int times_run(const Analysis& analysis, const Path& path) {
  return analysis.count_at(path.a, [&](const Reading& reading) { return reading.path == path; });
}

// A case that rests on one path is most likely chance, and the same trial again shows that. Among
// thousands of trials some stumble twice, but then not alike, and not for a third time.
std::optional<Path> lone_trial(const Analysis& analysis, const Case& open) {
  const std::vector<Reading>& all = analysis.readings.all;
  const Path& path = all[open.bad[0]].path;
  if (!std::ranges::all_of(open.bad, [&](int index) { return all[index].path == path; })) return {};
  const int runs = times_run(analysis, path);
  const bool looks_like_chance = disagree_on_how_slow(open, analysis.readings) ||
                                 std::ranges::any_of(open.contradicts, [&](int index) {
                                   return all[index].stage == Stage::confirm;
                                 });
  if (runs == 1 ||
      (looks_like_chance && !open.suspect.intermittent && runs < kMostRunsOfALoneTrial))
    return path;
  return {};
}

// Any two hops that stumbled once look like the ends of a group behind an uplink.
void repeat_cuts(const Analysis& analysis, const Case& open, RoundBuilder& round) {
  if (open.suspect.boundary == nullptr || open.bad.size() > kMostCutsByChance) return;
  for (const int index : open.bad) {
    const Path& path = analysis.readings.all[index].path;
    if (times_run(analysis, path) == 1) round.add(path);
  }
}

// The partners also write to each other, which shows what a healthy write reaches at that moment.
void add_control(const Analysis& analysis, const Case& open, const std::vector<Path>& chosen,
                 RoundBuilder& round) {
  const auto write = std::ranges::find(chosen, Shape::write, &Path::shape);
  if (write == chosen.end() || open.suspect.node < 0) return;
  std::vector<NodeId> healthy;
  for (const Path& path : chosen) healthy.insert(healthy.end(), {path.a, path.b});
  for (const NodeId node : partners_for(analysis, round, open.suspect.node, write->rails, &open))
    healthy.push_back(node);
  std::erase_if(healthy, [&](NodeId node) {
    return node == open.suspect.peer || node == open.suspect.node ||
           !analysis.is_cleared(node, write->rails);
  });
  for (const NodeId from : healthy) {
    for (const NodeId to : healthy) {
      const Path control = write_path(from, to, lowest(write->rails), write->memory);
      if (!analysis.is_masked(control, nullptr) && round.add(control)) return;
    }
  }
}

}  // namespace

std::optional<Round> next_follow_up(const Analysis& analysis) {
  if (!has_rounds_left(analysis)) return {};
  RoundBuilder round = analysis.begin(Stage::confirm);
  cover_closing_hops(analysis, round);
  const bool under_load = analysis.noise.slow > kLoadedNoise && analysis.roster.leaves().empty();
  const std::size_t most_cases =
      under_load ? std::max(kMostCasesUnderLoad, analysis.cases.size() / 4) : analysis.cases.size();
  std::size_t tested = 0;
  for (const Case& open : analysis.cases) {
    if (tested == most_cases) break;
    const std::size_t before = round.size();
    if (const std::optional<Path> path = lone_trial(analysis, open)) {
      round.add(*path);
    } else {
      repeat_cuts(analysis, open, round);
      add_control(analysis, open, Inquiry(analysis, open, round).fill(round), round);
    }
    tested += round.size() > before ? 1 : 0;
  }
  Cabling(analysis).add_trials(round);
  cover_ports(analysis, round);
  return round.finish();
}

}  // namespace culprit::search
