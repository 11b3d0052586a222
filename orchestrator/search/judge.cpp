#include <fmt/core.h>

#include "common/statistics.h"
#include "common/text.h"
#include "orchestrator/search/figures.h"
#include "orchestrator/search/naming.h"
#include "orchestrator/search/plan.h"
#include "orchestrator/search/proof.h"
#include "orchestrator/search/screening.h"
#include "orchestrator/search/search.h"
#include "orchestrator/search/symptoms.h"

namespace culprit {
namespace search {
namespace {

constexpr std::size_t kMostDoubts = 20;
constexpr std::size_t kMostExplanationsShown = 4;
// Four trials, each of which chance would mislead about once in twenty.
constexpr double kGroupFaultConfidence = 0.999;

class Judge {
 public:
  explicit Judge(const Observations& observations)
      : analysis_(observations),
        inventory_(observations.inventory),
        log_(analysis_.readings),
        rulings_(rule_on_cases(analysis_)),
        verification_(verify(analysis_, log_, rulings_)) {}

  Diagnosis run() {
    const Observations& observations = analysis_.observations;
    const bool narrowed = !next_screening(observations, analysis_.roster, analysis_.arithmetic) &&
                          !next_narrowing(analysis_, log_);
    diagnosis_.complete = narrowed && !verification_.next;
    add_figures(diagnosis_, analysis_);
    diagnosis_.not_checked = what_was_not_checked(analysis_);
    if (!diagnosis_.complete && is_out_of_rounds(observations)) {
      diagnosis_.not_checked.emplace_back(
          "what more rounds might show (the trials kept contradicting each other)");
    }

    for (const Ruling& ruling : rulings_) ruling.convicted ? convict(ruling) : doubt(ruling);
    for (const GroupFault& fault : verification_.faults) convict(fault);
    if (narrowed) add_verification();
    for (const LostNode& lost : observations.lost) convict(lost);
    for (Finding& finding : findings_on_missing_ports(analysis_))
      diagnosis_.findings.push_back(std::move(finding));
    if (auto finding = finding_on_spine(analysis_))
      diagnosis_.findings.push_back(std::move(*finding));
    list_nodes();
    diagnosis_.verdict = verdict();
    return std::move(diagnosis_);
  }

 private:
  void convict(const Ruling& ruling) {
    Culprit culprit = describe(ruling, analysis_);
    for (Finding& finding : findings_on(culprit, ruling, analysis_))
      diagnosis_.findings.push_back(std::move(finding));
    // Two faults in one place make one culprit.
    const auto same = std::ranges::find(diagnosis_.culprits, culprit.title, &Culprit::title);
    if (same == diagnosis_.culprits.end()) {
      diagnosis_.culprits.push_back(std::move(culprit));
      return;
    }
    if (same->cause.empty()) same->cause = culprit.cause;
    same->proof.insert(same->proof.end(), culprit.proof.begin(), culprit.proof.end());
    same->convicted_by.insert(same->convicted_by.end(), culprit.convicted_by.begin(),
                              culprit.convicted_by.end());
  }

  void convict(const GroupFault& fault) {
    Culprit culprit = name_culprit(
        {.kind = CulpritKind::node, .layer = Layer::collective, .node = fault.node}, analysis_);
    const auto cite_rings = [&](const Group& ring, std::vector<TrialRef>& refs) {
      for (const RingReading* reading : log_.readings(ring)) refs.push_back(reading->ref);
      return busbw_of_ring(ring);
    };
    const Bandwidth with = cite_rings(fault.slow, culprit.convicted_by);
    const Bandwidth without = cite_rings(fault.fine, culprit.others_ruled_out_by);
    culprit.share = with / without;
    culprit.confidence = kGroupFaultConfidence;
    culprit.summary = fmt::format("It holds back rings of {}, and not smaller ones.",
                                  count_of(fault.slow.nodes.size(), "node"));
    culprit.proof = {fmt::format(
        "A ring with it reaches {}. With {} in its place, the same ring reaches {}.",
        format_bytes(with), inventory_.nodes[fault.fine.nodes[0]].name, format_bytes(without))};
    diagnosis_.culprits.push_back(std::move(culprit));
  }

  void convict(const LostNode& lost) {
    Culprit culprit = name_culprit(
        {.kind = CulpritKind::node, .layer = Layer::silent, .node = lost.node}, analysis_);
    culprit.confidence = 1;
    culprit.cause = "unreachable";
    culprit.summary = "It does not answer.";
    if (!lost.reason.empty()) culprit.proof = {lost.reason};
    diagnosis_.findings.push_back(
        {.code = culprit.cause,
         .severity = Severity::error,
         .node = inventory_.nodes[lost.node].name,
         .summary = culprit.summary,
         .seen = lost.reason,
         .next = "Look at its console, its power and its management network."});
    diagnosis_.culprits.push_back(std::move(culprit));
  }

  void doubt(const Ruling& ruling) {
    if (diagnosis_.doubts.size() == kMostDoubts) return;
    const Culprit likeliest = describe(ruling, analysis_);
    Doubt doubt{.summary = likeliest.title + ": " + likeliest.summary, .explanations = {likeliest}};
    for (const Rival* rival : ruling.rivals) {
      for (const Suspect& suspect : rival->suspects) {
        Culprit other = name_culprit(suspect, analysis_);
        if (doubt.explanations.size() == kMostExplanationsShown ||
            std::ranges::count(doubt.explanations, other.title, &Culprit::title) > 0)
          continue;
        other.share = likeliest.share;
        other.confidence = likeliest.confidence * std::exp(-rival->margin);
        other.summary = summary_of(other, suspect.reach);
        other.convicted_by = likeliest.convicted_by;
        doubt.explanations.push_back(std::move(other));
      }
    }
    if (doubt.explanations.size() > 1) doubt.summary = likeliest.proof.front();
    doubt.summary += ' ' + why_undecided(ruling);
    diagnosis_.doubts.push_back(std::move(doubt));
  }

  std::string why_undecided(const Ruling& ruling) const {
    if (!diagnosis_.complete) return "The run ended before that was settled.";
    if (ruling.rivals.empty()) return "The trials are too noisy to be sure of that.";
    const Path& path = analysis_.readings.all[ruling.open->bad.front()].path;
    if (path.between_nodes() && analysis_.roster.kind_of(path.a).members.size() == 2) {
      return fmt::format(
          "Two nodes are too few to tell whether {} or {} is at fault. Run again with a third.",
          inventory_.nodes[path.a].name, inventory_.nodes[path.b].name);
    }
    return "No trial among these nodes tells the explanations apart. Run again with more nodes.";
  }

  Bandwidth busbw_of_ring(const Group& ring) const {
    std::vector<Bandwidth> rates;
    for (const RingReading* reading : log_.readings(ring)) rates.push_back(reading->speed.typical);
    return rates.empty() ? Bandwidth() : median(rates);
  }

  void add_verification() {
    if (auto finding = finding_on_sweep(verification_, log_, analysis_))
      diagnosis_.findings.push_back(std::move(*finding));
    const Group forced{verification_.mended.value_or(verification_.ring).nodes,
                       verification_.ring.rails};
    const Bandwidth busbw = busbw_of_ring(forced);
    if (busbw <= Bandwidth() || verification_.ending == Ending::not_run) return;
    if (diagnosis_.culprits.empty() && analysis_.observations.lost.empty()) {
      // A first sweep that was slow by chance is outvoted by its repeats.
      if (verification_.ending == Ending::fine && forced.nodes == analysis_.roster.active())
        diagnosis_.busbw.measured = busbw;
      return;
    }
    diagnosis_.busbw.without_culprits = busbw;
    for (Culprit& culprit : diagnosis_.culprits) {
      const bool whole_ring = forced.nodes.size() == analysis_.roster.active().size();
      std::string without = diagnosis_.culprits.size() > 1 ? "the culprits" : "it";
      if (diagnosis_.culprits.size() == 1 && culprit.node && !culprit.peer)
        without = inventory_.nodes[*culprit.node].name;
      culprit.proof.push_back(
          fmt::format("Without {}, {} {} reach {}.", without, whole_ring ? "all" : "the other",
                      count_of(forced.nodes.size(), "node"), format_bytes(busbw)));
    }
  }

  void list_nodes() {
    const Roster& roster = analysis_.roster;
    const bool alone = roster.active().size() == 1;
    diagnosis_.keep = verification_.mended.value_or(verification_.ring).nodes;
    if (alone && rulings_.empty()) diagnosis_.keep = roster.active();
    const bool shared_fault = std::ranges::any_of(
        rulings_, [](const Ruling& ruling) { return ruling.suspect.is_wide(); });
    std::vector<NodeId> unproven;
    for (const NodeId node : diagnosis_.keep) {
      const bool proven = alone ? analysis_.count_at(node,
                                                     [](const Reading& reading) {
                                                       return reading.outcome == Outcome::fast;
                                                     }) > 0
                                : analysis_.is_cleared(node, roster.rails(node));
      if (proven && (diagnosis_.complete || !analysis_.is_accused(node)))
        diagnosis_.cleared.push_back(node);
      if (!proven) unproven.push_back(node);
    }
    std::ranges::sort(diagnosis_.cleared);
    if (unproven.empty() || alone || shared_fault || !diagnosis_.complete) return;
    const bool host_limited = analysis_.count_at(unproven[0], [](const Reading& reading) {
      return reading.host_limited;
    }) > 0;
    diagnosis_.not_checked.push_back(fmt::format(
        "some NICs of {} ({})", names_in_words(unproven, inventory_),
        host_limited ? "the CPU set the pace, and not the network: give the ranks more cores"
                     : "no trial vouched for them"));
  }

  Verdict verdict() const {
    const bool errors =
        std::ranges::count(diagnosis_.findings, Severity::error, &Finding::severity) > 0;
    if (!diagnosis_.culprits.empty() || errors) return Verdict::degraded;
    const std::vector<NodeId>& nodes = analysis_.roster.active();
    // One pair has no peers, so without a rate nothing would look slow.
    const bool has_a_reference = nodes.size() != 2 || analysis_.arithmetic.knows_rate(nodes);
    const bool all_cleared = !nodes.empty() && diagnosis_.cleared.size() == nodes.size();
    return diagnosis_.complete && diagnosis_.doubts.empty() && all_cleared && has_a_reference
               ? Verdict::healthy
               : Verdict::inconclusive;
  }

  Analysis analysis_;
  const Inventory& inventory_;
  RingLog log_;
  std::vector<Ruling> rulings_;
  Verification verification_;
  Diagnosis diagnosis_;
};

}  // namespace
}  // namespace search

Diagnosis judge(const Observations& observations) {
  return search::Judge(observations).run();
}

}  // namespace culprit
