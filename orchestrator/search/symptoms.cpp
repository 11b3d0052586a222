#include "orchestrator/search/symptoms.h"

#include <fmt/core.h>

#include "common/statistics.h"
#include "common/text.h"
#include "orchestrator/search/cabling.h"
#include "orchestrator/search/naming.h"

namespace culprit::search {
namespace {

// Two flows that share a path get half of it each.
constexpr double kCollidedShare = 0.75;

std::string span_of(const std::vector<const RingReading*>& readings) {
  const Speed range = range_of(readings);
  return fmt::format("between {} and {}", format_bytes(range.worst), format_bytes(range.best));
}

// "reach 186 GB/s", or how they fail.
std::string fate_of(const std::vector<const RingReading*>& readings) {
  const auto bad = std::ranges::find_if(readings, &RingReading::below_line);
  const Bandwidth busbw = (bad == readings.end() ? readings.back() : *bad)->speed.typical;
  return busbw > Bandwidth() ? "reach " + format_bytes(busbw) : "fail";
}

Finding error_finding(const char* code, std::string summary, std::string next) {
  return {.code = code,
          .severity = Severity::error,
          .summary = std::move(summary),
          .next = std::move(next)};
}

struct Spread {
  std::size_t flows = 0;
  std::size_t collided = 0;
  std::size_t uneven = 0;  // flows whose queue pairs ran at different rates
  const Write* slowest = nullptr;
  const Result* slowest_result = nullptr;

  void add(const Write& write, const Result& result, Bandwidth healthy) {
    const Bandwidth rate = speed_of(result).typical;
    ++flows;
    if (!result.queue_pairs.empty() && std::ranges::min(result.queue_pairs) <
                                           std::ranges::max(result.queue_pairs) * kCollidedShare)
      ++uneven;
    if (rate >= healthy * kCollidedShare) return;
    ++collided;
    if (slowest != nullptr && rate >= speed_of(*slowest_result).typical) return;
    slowest = &write;
    slowest_result = &result;
  }
};

// What a write reaches on a quiet fabric: the screening's figure for one rail, by kind.
std::vector<Bandwidth> quiet_rates(const Analysis& analysis) {
  std::vector<std::vector<Bandwidth>> rates(analysis.roster.kinds().size());
  for (const Reading& reading : analysis.readings.all) {
    if (reading.outcome != Outcome::fast || reading.capped || !reading.path.between_nodes() ||
        reading.path.algorithm != Algorithm::ring)
      continue;
    rates[analysis.roster.kind_index(reading.path.a)].push_back(reading.speed.typical /
                                                                count(reading.path.rails));
  }
  std::vector<Bandwidth> usual;
  for (std::size_t kind = 0; kind < rates.size(); ++kind) {
    usual.push_back(rates[kind].empty() ? analysis.roster.kinds()[kind].wire.value_or(Bandwidth())
                                        : median(rates[kind]));
  }
  return usual;
}

}  // namespace

std::vector<Finding> findings_on(Culprit& culprit, const Ruling& ruling, const Analysis& analysis) {
  const Inventory& inventory = analysis.observations.inventory;
  std::vector<Finding> findings;
  const auto add = [&](Finding finding, const std::string& device) {
    if (culprit.node) finding.node = inventory.nodes[*culprit.node].name;
    finding.device = device;
    culprit.cause = finding.code;
    findings.push_back(std::move(finding));
  };
  if (culprit.layer == Layer::data) {
    add(error_finding("wrong-results", culprit.summary,
                      "Stop jobs on it: their results may be corrupt. Run dcgmi diag -r 3, and "
                      "check its memory and NICs."),
        "");
  }
  if (culprit.layer == Layer::gpudirect) {
    add(error_finding("gdr-off", culprit.summary,
                      "Check that nvidia_peermem is loaded or dma-buf works, and that ACS is off "
                      "on the PCIe switches."),
        culprit.device);
  }
  const Cabling cabling(analysis);
  for (const Port port : cabling.dead_ports(*ruling.open)) {
    const std::optional<int> reached = cabling.rail_reached_by(port);
    if (!reached) continue;
    const std::string& device = inventory.nodes[port.node].nic_on(port.rail)->name;
    add(error_finding("miscabled",
                      fmt::format("{} belongs on rail {}, and reaches only rail {}. Healthy ports "
                                  "reach no other rail than their own.",
                                  device, port.rail, *reached),
                      fmt::format("Move its cable to rail {}'s switch.", port.rail)),
        device);
  }
  return findings;
}

std::optional<Finding> finding_on_sweep(const Verification& verification, const RingLog& log,
                                        const Analysis& analysis) {
  const std::vector<const RingReading*>& readings = log.readings(verification.ring);
  const std::string nodes =
      count_of(verification.ring.nodes.size(), "node") +
      (verification.ring.algorithm == Algorithm::automatic ? ", with the job's own settings," : "");
  switch (verification.ending) {
    case Ending::congested:
      return error_finding(
          "congestion",
          fmt::format("The busbw of {} swings {}, and no part is to blame.", nodes,
                      span_of(readings)),
          "Look for other traffic on the fabric, and at the switches' pause and ECN counters.");
    case Ending::scattered:
      return error_finding(
          "scattered-placement",
          fmt::format("In hostfile order {} {}. In {} they {}.", nodes, fate_of(readings),
                      analysis.roster.leaves().empty() ? "order of name" : "order of leaf switch",
                      fate_of(log.readings(*verification.mended))),
          "Restart the job with hostfile.clean, which has the better order.");
    case Ending::under_load:
      return error_finding(
          "congestion",
          fmt::format("{} {}. Pairs are slow when all send at once, and fine a few at a time.",
                      nodes, fate_of(readings)),
          "The ring fills shared uplinks. Give --topology, and list the hosts leaf by leaf.");
    case Ending::size_bound: {
      const std::size_t size = verification.slow_whole->nodes.size();
      return error_finding(
          "busbw-low",
          fmt::format("It starts at {}: rings of that size {}, and rings of {} are fine. No part "
                      "is to blame.",
                      count_of(size, "node"), fate_of(log.readings(*verification.slow_whole)),
                      std::max<std::size_t>(2, (size + 1) / 2)),
          "Look at routing and oversubscription between leaves (--stress-spine), and at NCCL's "
          "tuning.");
    }
    case Ending::wrong:
      return error_finding(
          "wrong-results",
          fmt::format("All-reduce on {} gave wrong sums, and no smaller group did so again.",
                      nodes),
          "Do not trust results from these nodes. Run again, and run dcgmi diag -r 3 on each.");
    case Ending::unexplained:
      return error_finding("busbw-low",
                           fmt::format("{} {}, each time, and the trials pin that on no part.",
                                       nodes, fate_of(readings)),
                           "Run again with --survey, and with --topology if you have the file.");
    default: return {};
  }
}

std::vector<Finding> findings_on_missing_ports(const Analysis& analysis) {
  const Roster& roster = analysis.roster;
  std::vector<Finding> findings;
  for (const NodeId node : roster.active()) {
    if (!roster.lacks_ports(node)) continue;
    std::vector<std::string> rails;
    for (const int rail : each(roster.kind_of(node).rails & ~roster.rails(node)))
      rails.push_back(std::to_string(rail));
    const std::string& name = analysis.observations.inventory.nodes[node].name;
    findings.push_back(
        error_finding("nic-missing",
                      fmt::format("{} has {}, where its peers have {}. It has none on rail {}.",
                                  name, count_of(count(roster.rails(node)), "NIC"),
                                  count(roster.kind_of(node).rails), in_words(rails)),
                      "Look for the card in lspci, and for its driver's errors in dmesg."));
    findings.back().node = name;
  }
  return findings;
}

std::optional<Finding> finding_on_spine(const Analysis& analysis) {
  if (analysis.rounds_of(Stage::spine) == 0) return {};
  const std::vector<Bandwidth> healthy = quiet_rates(analysis);
  Spread spread;
  for (const MeasuredRound& round : analysis.observations.rounds) {
    for (std::size_t i = 0; round.stage == Stage::spine && i < round.trials.size(); ++i) {
      const auto* write = std::get_if<Write>(&round.trials[i].what);
      const Result& result = round.results[i];
      if (write == nullptr || result.status != Status::ok || result.host_limited) continue;
      if (!analysis.roster.is_active(write->from.node) ||
          !analysis.roster.is_active(write->to.node))
        continue;
      if (analysis.is_masked(
              write_path(write->from.node, write->to.node, write->from.rail, write->memory),
              nullptr))
        continue;
      spread.add(*write, result, healthy[analysis.roster.kind_index(write->from.node)]);
    }
  }
  if (spread.flows == 0) return {};
  Finding finding{
      .code = "spine-stress",
      .summary = fmt::format(
          "With every NIC sending across leaves, {} of {} fell below {} of a quiet one's rate.",
          spread.collided, count_of(spread.flows, "flow"), percent(kCollidedShare))};
  // As few as this are slow by chance.
  if (static_cast<double>(spread.collided) <=
      2 * analysis.noise.slow * static_cast<double>(spread.flows) + 1)
    return finding;
  const std::vector<Node>& nodes = analysis.observations.inventory.nodes;
  std::vector<std::string> rates;
  for (const Bandwidth rate : spread.slowest_result->queue_pairs)
    rates.push_back(format_bits(rate));
  finding.code = "congestion";
  finding.severity = Severity::warning;
  finding.seen = fmt::format(
      "{} from {} to {} on rail {}{}", format_bits(speed_of(*spread.slowest_result).typical),
      nodes[spread.slowest->from.node].name, nodes[spread.slowest->to.node].name,
      spread.slowest->from.rail, rates.empty() ? "" : "; its queue pairs got " + in_words(rates));
  if (spread.uneven > 0)
    finding.summary += fmt::format(
        " In {} the queue pairs ran at different rates, which is how hash collisions look.",
        spread.uneven);
  finding.next = spread.uneven > 0
                     ? "Raise NCCL_IB_QPS_PER_CONNECTION, or turn on adaptive routing."
                     : "Compare this with the spine's planned oversubscription.";
  return finding;
}

}  // namespace culprit::search
