#include "orchestrator/search/proof.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "common/statistics.h"
#include "common/text.h"
#include "orchestrator/search/naming.h"

namespace culprit::search {
namespace {

constexpr std::size_t kMostCited = 32;
constexpr std::size_t kMostSentencesOfASort = 3;
constexpr std::size_t kMostPairsNamed = 2;

using Trials = std::vector<const Reading*>;

// Tells a list of trials in a few sentences, one for each sort of trial.
class Narrator {
 public:
  Narrator(const Analysis& analysis, const Suspect& suspect)
      : analysis_(analysis),
        inventory_(analysis.observations.inventory),
        suspect_(suspect),
        subject_(suspect.kind == CulpritKind::link ? -1 : suspect.node) {}

  void tell(const Trials& trials, std::vector<std::string>& sentences) const {
    std::map<std::tuple<bool, int, bool, bool, bool, Status, Algorithm>, Trials> sorts;
    for (const Reading* reading : trials) {
      const Path& path = reading->path;
      const bool write = path.shape == Shape::write;
      const bool memory_matters = write && suspect_.layer == Layer::gpudirect;
      sorts[{!path.touches(subject_), write ? -1 : static_cast<int>(path.shape),
             write && path.b == subject_, count(path.rails) > 1,
             memory_matters && path.memory == Memory::gpu, reading->status, path.algorithm}]
          .push_back(reading);
    }
    std::size_t told = 0;
    for (const auto& [sort, alike] : sorts) {
      if (told++ < kMostSentencesOfASort) sentences.push_back(sentence(alike));
    }
  }

 private:
  std::string sentence(const Trials& alike) const {
    const Path& path = alike[0]->path;
    const std::string& node = inventory_.nodes[path.a].name;
    switch (path.shape) {
      case Shape::write:
        return fmt::format("Writes {}{}{} {}.", ends(alike), rails(alike), memory(path),
                           fate(alike));
      case Shape::pair:
        return fmt::format(
            "Rings of two {}{}{} {}.", ends(alike), rails(alike),
            path.algorithm == Algorithm::automatic ? ", with the job's settings," : "",
            fate(alike));
      case Shape::alone:
        return fmt::format("Rings inside {} {}.", subject_ >= 0 ? node : "each node", fate(alike));
      case Shape::gpu: break;
    }
    const bool same_gpu =
        std::ranges::all_of(alike, [&](const Reading* other) { return other->path == path; });
    return fmt::format("Probes of {} {}.",
                       same_gpu ? fmt::format("GPU {} of {}", path.gpu, node) : "each GPU",
                       fate(alike));
  }

  std::string ends(const Trials& alike) const {
    const Path& first = alike[0]->path;
    const bool write = first.shape == Shape::write;
    if (first.touches(subject_)) {
      std::set<NodeId> others;
      for (const Reading* reading : alike) others.insert(reading->path.other_than(subject_));
      const std::string names = names_in_words({others.begin(), others.end()}, inventory_);
      if (!write) return "with " + names;
      return first.a == subject_ ? "from it to " + names : "to it from " + names;
    }
    std::set<std::pair<NodeId, NodeId>> pairs;
    for (const Reading* reading : alike)
      pairs.insert(std::minmax(reading->path.a, reading->path.b));
    std::vector<std::string> names;
    for (const auto& [a, b] : pairs) {
      if (names.size() < kMostPairsNamed)
        names.push_back(inventory_.nodes[a].name + " and " + inventory_.nodes[b].name);
    }
    if (pairs.size() > names.size())
      return fmt::format("in {} pairs, such as {},", pairs.size(), names[0]);
    return "between " + join(names, ", and between ");
  }

  std::string rails(const Trials& alike) const {
    RailSet used = 0;
    for (const Reading* reading : alike) used |= reading->path.rails;
    if (count(analysis_.roster.rails(alike[0]->path.a)) == 1) return "";
    if (count(alike[0]->path.rails) > 1) return " on all rails together";
    if (count(used) > 1) return fmt::format(" on each of {} rails", count(used));
    return used == suspect_.rails && suspect_.kind == CulpritKind::nic
               ? ""
               : fmt::format(" on rail {}", lowest(used));
  }

  std::string memory(const Path& path) const {
    if (suspect_.layer != Layer::gpudirect) return "";
    return path.memory == Memory::gpu ? ", in GPU memory," : ", in host memory,";
  }

  std::string fate(const Trials& alike) const {
    const Reading& first = *alike[0];
    if (first.status == Status::wrong) return "deliver wrong data";
    if (first.status == Status::timeout) return "time out";
    if (first.status != Status::ok) {
      const std::string& message = analysis_.result_at(first.ref).message;
      return message.empty() ? "fail" : "fail with " + quote(message);
    }
    Trials by_share = alike;
    std::ranges::sort(by_share, {}, &Reading::share);
    const Reading& middle = *by_share[by_share.size() / 2];
    if (first.path.shape == Shape::gpu)
      return fmt::format("reach {} of the other GPUs' speed{}", percent(middle.share),
                         weakest_figure(middle));
    const auto rate = first.path.shape == Shape::write ? format_bits : format_bytes;
    if (middle.outcome == Outcome::unsteady)
      return fmt::format("swing between {} and {}", rate(middle.speed.worst),
                         rate(middle.speed.best));
    const bool well =
        analysis_.outcomes_as_measured[&middle - analysis_.readings.all.data()] == Outcome::fast;
    if (well || middle.share <= 0) return "reach " + rate(middle.speed.typical);
    return fmt::format("reach {}, where healthy ones reach {}", rate(middle.speed.typical),
                       rate(middle.speed.typical / middle.share));
  }

  static std::string weakest_figure(const Reading& reading) {
    return reading.weakest_figure == nullptr ? "" : " in " + *reading.weakest_figure;
  }

  const Analysis& analysis_;
  const Inventory& inventory_;
  const Suspect& suspect_;
  NodeId subject_;
};

// The trials that went well and leave no other explanation: those aimed at the same nodes, those
// among their partners, and failing these, the screening's.
Trials exonerating(const Trials& bad, const Suspect& suspect, const Analysis& analysis) {
  std::set<int> near;
  for (const Reading* reading : bad) {
    for (const NodeId node : {reading->path.a, reading->path.b})
      near.insert(analysis.readings.of_node[node].begin(), analysis.readings.of_node[node].end());
  }
  const bool in_the_network = bad[0]->path.between_nodes() && suspect.layer != Layer::inside;
  Trials aimed;
  Trials screened;
  for (const int index : near) {
    const Reading& reading = analysis.readings.all[index];
    const Path& path = reading.path;
    if (analysis.outcomes_as_measured[index] != Outcome::fast ||
        path.between_nodes() != in_the_network)
      continue;
    if (effect_on(suspect, path, reading.capped, analysis.roster) != Effect::none) continue;
    (reading.stage == Stage::confirm ? aimed : screened).push_back(&reading);
  }
  return aimed.empty() ? screened : aimed;
}

std::vector<TrialRef> cite(const Trials& trials) {
  std::vector<TrialRef> refs;
  for (std::size_t i = 0; i < std::min(trials.size(), kMostCited); ++i)
    refs.push_back(trials[i]->ref);
  return refs;
}

}  // namespace

Culprit describe(const Ruling& ruling, const Analysis& analysis) {
  Trials bad;
  for (const int index : ruling.open->bad) bad.push_back(&analysis.readings.all[index]);
  const auto screening = std::stable_partition(bad.begin(), bad.end(), [](const Reading* reading) {
    return reading->stage == Stage::confirm;
  });
  const Trials telling =
      screening == bad.begin() || ruling.suspect.is_wide() ? bad : Trials(bad.begin(), screening);

  Culprit culprit = name_culprit(ruling.suspect, analysis);
  std::vector<double> shares;
  for (const Reading* reading : telling) shares.push_back(reading->share);
  culprit.share = median(shares);
  culprit.confidence = ruling.confidence;
  culprit.summary = summary_of(culprit, ruling.suspect.reach);
  culprit.convicted_by = cite(bad);
  bad.resize(std::min(bad.size(), kMostCited));
  const Trials well = exonerating(bad, ruling.suspect, analysis);
  culprit.others_ruled_out_by = cite(well);

  const Narrator narrator(analysis, ruling.suspect);
  narrator.tell(telling, culprit.proof);
  narrator.tell(well, culprit.proof);
  return culprit;
}

}  // namespace culprit::search
