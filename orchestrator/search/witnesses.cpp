#include "orchestrator/search/witnesses.h"

#include <algorithm>

namespace culprit::search {
namespace {

enum Requirement { sending, receiving, fresh_pair, quiet_repeat, alibi };
constexpr std::array kWitnessesNeeded{2, 2, 2, 1, 1};  // by Requirement

}  // namespace

std::vector<Path> alibis_of(const Case& open, const Readings& readings) {
  std::vector<Path> alibis;
  if (open.suspect.intermittent || open.suspect.is_wide()) return alibis;
  for (const int index : open.contradicts) {
    const Reading& reading = readings.all[index];
    if (reading.stage != Stage::confirm && !reading.marginal) alibis.push_back(reading.path);
  }
  return alibis;
}

Witnesses::Witnesses(const Analysis& analysis, const Case& open)
    : analysis_(analysis), case_(open), alibis_(alibis_of(open, analysis.readings)) {
  const auto failed = [&](int index) {
    return analysis.readings.all[index].outcome == Outcome::failed;
  };
  const auto screened = [&](int index) {
    return analysis.readings.all[index].stage == Stage::pairs;
  };
  dead_to_neighbours_ =
      std::ranges::all_of(open.bad, failed) && std::ranges::count_if(open.bad, screened) > 1;
  const auto hear = [&](int index) {
    const Reading& reading = analysis.readings.all[index];
    if (reading.stage == Stage::confirm && reading.outcome != Outcome::unjudged) add(reading.path);
  };
  if (open.suspect.node >= 0) {
    std::ranges::for_each(analysis.readings.of_node[open.suspect.node], hear);
  } else {
    for (int index = 0; index < std::ssize(analysis.readings.all); ++index) hear(index);
  }
}

std::optional<Witnesses::Testimony> Witnesses::testimony_of(const Path& path) const {
  if (std::ranges::count(alibis_, path) > 0) return Testimony{alibi, {}};
  Suspect suspect = case_.suspect;
  suspect.direction = Direction::both;
  if (suspect.kind == CulpritKind::link ||
      effect_on(suspect, path, false, analysis_.roster) != Effect::certain)
    return {};
  const std::pair<NodeId, NodeId> ends = std::minmax(path.a, path.b);
  if (suspect.node >= 0) {
    if (path.shape != Shape::write || !suspect.slows_writes()) return {};
    return Testimony{path.a == suspect.node ? sending : receiving, ends};
  }
  const bool screened = analysis_.count_at(path.a, [&](const Reading& reading) {
    return reading.stage != Stage::confirm && reading.path == path;
  }) > 0;
  if (screened && suspect.is_wide()) return Testimony{quiet_repeat, ends};
  if (!path.between_nodes() || analysis_.roster.are_neighbours(path.a, path.b)) return {};
  return Testimony{fresh_pair, ends};
}

bool Witnesses::wants(const Path& path) const {
  const std::optional<Testimony> testimony = testimony_of(path);
  if (!testimony || heard_.contains(*testimony)) return false;
  const auto alike = std::ranges::count(heard_, testimony->first, &Testimony::first);
  const bool by_direction = testimony->first == sending || testimony->first == receiving;
  return alike <
         kWitnessesNeeded.at(testimony->first) - (by_direction && dead_to_neighbours_ ? 1 : 0);
}

void Witnesses::add(const Path& path) {
  if (const std::optional<Testimony> testimony = testimony_of(path)) heard_.insert(*testimony);
}

}  // namespace culprit::search
