#include "orchestrator/search/candidates.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "orchestrator/search/yardstick.h"

namespace culprit::search {
namespace {

// A fault that every node shares spoils nearly every trial.
constexpr double kWideShare = 0.75;

void record_hit(Candidate& candidate, int index, const Readings& readings, const Roster& roster) {
  const Reading& reading = readings.all[index];
  if (reading.outcome == Outcome::unjudged) return;
  const Effect effect = effect_on(candidate.suspect, reading.path, reading.capped, roster);
  if (effect == Effect::none) return;
  // Wrong data and low speed are different faults, and neither explains the other.
  const bool corrupts = candidate.suspect.layer == Layer::data;
  if (reading.is_bad() && corrupts == (reading.outcome == Outcome::wrong)) {
    candidate.explains.push_back({index, effect == Effect::certain});
  } else if (effect == Effect::certain && reading.outcome == Outcome::fast) {
    candidate.contradicts.push_back(index);
  }
}

// The layers in which a whole node, or every node, could be behind this trial.
std::vector<Suspect> layers_behind(const Reading& reading, Suspect base) {
  const Path& path = reading.path;
  std::vector<Suspect> forms;
  const auto add = [&](Layer layer, Reach reach = Reach::every) {
    base.layer = layer;
    base.reach = reach;
    forms.push_back(base);
  };
  if (reading.outcome == Outcome::wrong) {
    add(Layer::data);
  } else if (!path.between_nodes()) {
    add(path.shape == Shape::alone ? Layer::inside : Layer::compute);
  } else if (path.algorithm == Algorithm::automatic) {
    add(Layer::collective, Reach::job_settings);
  } else {
    add(Layer::network);
    if (path.memory == Memory::gpu) add(Layer::gpudirect);
    if (path.shape == Shape::pair) add(Layer::collective);
    if (count(path.rails) > 1) add(Layer::collective, Reach::all_rails);
  }
  return forms;
}

class LocalSearch {
 public:
  LocalSearch(const Readings& readings, const Boundaries& boundaries, const Roster& roster)
      : readings_(readings), boundaries_(boundaries), roster_(roster) {}

  std::vector<Candidate> run() {
    for (const Reading& reading : readings_.all) {
      if (!reading.is_bad()) continue;
      for (const NodeId node : {reading.path.a, reading.path.b}) suspect_node(reading, node);
      if (reading.outcome == Outcome::wrong || reading.path.algorithm == Algorithm::automatic)
        continue;
      if (reading.path.between_nodes()) {
        suspect_network(reading);
      } else {
        suspect_gpus(reading);
      }
    }
    return std::move(candidates_);
  }

 private:
  void suspect_node(const Reading& reading, NodeId node) {
    for (Suspect form : layers_behind(reading, {.kind = CulpritKind::node, .node = node})) {
      // With one NIC, the node's network is that NIC.
      if (form.slows_writes() && count(roster_.rails(node)) == 1) continue;
      if (form.layer == Layer::compute && roster_.gpus(node) == 1) continue;
      add_forms(form, reading);
      if (form.layer != Layer::data) continue;
      for (const int rail : each(reading.path.rails)) {
        form.rails = only(rail);
        add(form);
      }
    }
  }

  void suspect_gpus(const Reading& reading) {
    const Path& path = reading.path;
    for (int gpu = 0; gpu < roster_.gpus(path.a); ++gpu) {
      if (path.shape == Shape::gpu && gpu != path.gpu) continue;
      Suspect rank{.kind = CulpritKind::rank, .layer = Layer::inside, .node = path.a, .gpu = gpu};
      add_forms(rank, reading);
      rank.layer = Layer::compute;
      if (path.shape == Shape::gpu) add_forms(rank, reading);
    }
  }

  void suspect_network(const Reading& reading) {
    const Path& path = reading.path;
    // A partner that was drafted to test a suspect shares no hop with it in the job.
    const bool hop_matters =
        reading.stage != Stage::confirm || roster_.are_neighbours(path.a, path.b);
    for (const int rail : each(path.rails)) {
      for (const NodeId node : {path.a, path.b}) {
        Suspect nic{.kind = CulpritKind::nic, .node = node, .rails = only(rail)};
        add_forms(nic, reading);
        nic.layer = Layer::gpudirect;
        if (path.memory == Memory::gpu) add(nic);
        suspect_uplinks(reading, node, only(rail));
      }
      if (!hop_matters) continue;
      const auto [low, high] = std::minmax(path.a, path.b);
      add_forms({.kind = CulpritKind::link, .node = low, .peer = high, .rails = only(rail)},
                reading);
    }
  }

  void suspect_uplinks(const Reading& reading, NodeId node, RailSet rail) {
    for (const Boundary* boundary : boundaries_.around(node)) {
      if (boundary->holds(reading.path.other_than(node))) continue;
      Suspect uplink{.kind = CulpritKind::uplink, .boundary = boundary};
      // A switch that serves one rail only has no other rails to fail on.
      const auto is_its_leaf = [&](int on) {
        const int leaf = roster_.leaf(node, on);
        return boundary->leaf.empty() ||
               (leaf >= 0 && roster_.leaves()[leaf].name == boundary->leaf);
      };
      if (!is_its_leaf(lowest(rail))) continue;
      const std::vector<int> rails = each(roster_.rails(node));
      if (std::all_of(rails.begin(), rails.end(), is_its_leaf)) add_forms(uplink, reading);
      uplink.rails = rail;
      if (rails.size() > 1) add_forms(uplink, reading);
    }
  }

  // Steady, one way only, or on and off.
  void add_forms(Suspect suspect, const Reading& reading) {
    add(suspect);
    if (suspect.layer == Layer::network) {
      for (const Direction direction : {Direction::tx, Direction::rx}) {
        Suspect one_way = suspect;
        one_way.direction = direction;
        add(one_way);
      }
    }
    suspect.intermittent = true;
    if (reading.outcome != Outcome::slow) add(suspect);
    if (reading.outcome != Outcome::slow && suspect.kind == CulpritKind::nic) {
      for (const Direction direction : {Direction::tx, Direction::rx}) {
        suspect.direction = direction;
        add(suspect);
      }
    }
  }

  void add(const Suspect& s) {
    if (!seen_
             .emplace(s.node, s.kind, s.rails, s.peer, s.gpu, s.boundary, s.layer, s.direction,
                      s.reach, s.intermittent)
             .second)
      return;
    Candidate candidate{.suspect = s, .prior = prior_odds(s, roster_)};
    for (const NodeId node :
         s.boundary != nullptr ? std::span(s.boundary->members) : std::span(&s.node, 1)) {
      for (const int index : readings_.of_node[node])
        record_hit(candidate, index, readings_, roster_);
    }
    if (!candidate.explains.empty()) candidates_.push_back(std::move(candidate));
  }

  const Readings& readings_;
  const Boundaries& boundaries_;
  const Roster& roster_;
  std::set<std::tuple<NodeId, CulpritKind, RailSet, NodeId, int, const Boundary*, Layer, Direction,
                      Reach, bool>>
      seen_;
  std::vector<Candidate> candidates_;
};

// Samples that swing everywhere are congestion, and no part's fault.
bool spoils_the_screening(const Candidate& candidate, const Readings& readings,
                          const Roster& roster) {
  std::vector<bool> touched(roster.size());
  double spoiled = 0;
  double crossed = 0;
  for (const Candidate::Hit& hit : candidate.explains) {
    const Reading& reading = readings.all[hit.reading];
    if (!hit.certain || reading.stage == Stage::confirm) continue;
    ++crossed;
    touched[reading.path.a] = touched[reading.path.b] = true;
    if (!drops(reading.speed)) ++spoiled;
  }
  for (const int index : candidate.contradicts) {
    if (readings.all[index].stage != Stage::confirm) ++crossed;
  }
  const bool seen_widely = 2 * std::ranges::count(touched, true) >
                           std::ssize(roster.kinds()[candidate.suspect.node_kind].members);
  return seen_widely && spoiled >= kWideShare * crossed;
}

}  // namespace

std::vector<Candidate> local_candidates(const Readings& readings, const Boundaries& boundaries,
                                        const Roster& roster) {
  return LocalSearch(readings, boundaries, roster).run();
}

std::vector<Candidate> wide_candidates(const Readings& readings, const Roster& roster) {
  // First the sorts of trial that mostly went badly, so that a healthy cluster costs one pass.
  struct Tally {
    int bad = 0;
    int judged = 0;
    const Reading* example = nullptr;
  };
  std::map<std::pair<TrialClass, RailSet>, Tally> tallies;
  for (const Reading& reading : readings.all) {
    if (reading.stage == Stage::confirm || reading.outcome == Outcome::unjudged) continue;
    Tally& tally = tallies[{class_of(reading.path, roster), reading.path.rails}];
    ++tally.judged;
    if (!reading.is_bad()) continue;
    ++tally.bad;
    tally.example = &reading;
  }

  std::vector<Candidate> candidates;
  std::set<std::tuple<int, RailSet, Layer, Reach>> seen;
  const auto consider = [&](const Suspect& suspect) {
    if (!seen.emplace(suspect.node_kind, suspect.rails, suspect.layer, suspect.reach).second)
      return;
    Candidate candidate{.suspect = suspect, .prior = prior_odds(suspect, roster)};
    for (int index = 0; index < std::ssize(readings.all); ++index)
      record_hit(candidate, index, readings, roster);
    if (spoils_the_screening(candidate, readings, roster))
      candidates.push_back(std::move(candidate));
  };
  for (const auto& [key, tally] : tallies) {
    const int kind = key.first.kind;
    if (tally.bad < kWideShare * tally.judged || roster.kinds()[kind].members.size() < 2) continue;
    for (Suspect form :
         layers_behind(*tally.example, {.kind = CulpritKind::fleet, .node_kind = kind})) {
      consider(form);
      if (!form.slows_writes() || count(roster.kinds()[kind].rails) < 2) continue;
      form.kind = CulpritKind::rail;
      for (const int rail : each(tally.example->path.rails)) {
        form.rails = only(rail);
        consider(form);
      }
    }
  }
  return candidates;
}

}  // namespace culprit::search
