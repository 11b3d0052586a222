#include "orchestrator/bench/sweep_table.h"

#include <nlohmann/json.hpp>

#include "common/names.h"

namespace culprit {
namespace {

std::string_view reduction_column(const CollectiveSpec& spec) {
  if (spec.operation == Operation::sendrecv) return "sum";  // as nccl-tests has it
  return reduces(spec.operation) ? name_of(spec.reduction) : "none";
}

int root_column(const CollectiveSpec& spec) {
  return has_root(spec.operation) ? spec.root : -1;
}

std::string half_columns(const SweepRow::Half& half) {
  const double microseconds = half.time.count() * 1e6;
  const int decimals = microseconds >= 10000 ? 0 : microseconds >= 100 ? 1 : 2;
  return fmt::format("  {:7.{}f}  {:6.2f}  {:6.2f}  {:>5}", microseconds, decimals,
                     half.algbw.gbytes(), half.busbw.gbytes(),
                     half.wrong ? std::to_string(*half.wrong) : "N/A");
}

Json half_json(const SweepRow::Half& half) {
  return {{"time_us", half.time.count() * 1e6},
          {"algbw_gbs", half.algbw.gbytes()},
          {"busbw_gbs", half.busbw.gbytes()},
          {"wrong", half.wrong ? Json(*half.wrong) : Json()}};
}

}  // namespace

std::string sweep_heading(const SweepOptions& options, const Sweep& sweep) {
  const bool by_factor = options.step_factor > 1;
  std::string text = fmt::format(
      "# culprit bench, on {}\n"
      "# Collective test starting: {}_perf\n"
      "# nThread 1 nGpus {} minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} "
      "agg iters: 1 validation: {} graph: 0\n#\n# Using devices\n",
      sweep.library, name_of(options.operation), options.gpus, options.min_bytes.count,
      options.max_bytes.count, by_factor ? options.step_factor : options.step_bytes.count,
      by_factor ? "factor" : "bytes", options.warm_ups, options.iterations, options.checks);
  int number = 0;
  for (const SweepRank& rank : sweep.ranks) {
    const std::string bus =
        rank.address.empty() ? "0000:00:00" : rank.address.substr(0, rank.address.rfind('.'));
    text += fmt::format("#  Rank {:2} Group  0 Pid {:6} on {:>10} device {:2} [{}] {}\n", number++,
                        rank.pid, rank.host, rank.device, bus, rank.model);
  }
  constexpr const char* kColumns =
      "# {0:>10}  {1:>12}  {2:>8}  {3:>6}  {4:>6}  {5:>7}  {6:>6}  {7:>6} {8:>6}  {5:>7}  {6:>6}  "
      "{7:>6} {8:>6}\n";
  return text + fmt::format("#\n# {:>73}{:>31}{:10}\n", "out-of-place", "in-place", "") +
         fmt::format(kColumns, "size", "count", "type", "redop", "root", "time", "algbw", "busbw",
                     "#wrong") +
         fmt::format(kColumns, "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "");
}

std::string sweep_line(const SweepRow& row) {
  return fmt::format("{:12}  {:12}  {:>8}  {:>6}  {:6}{}{}\n", row.size.count, row.count,
                     name_of(row.spec.type), reduction_column(row.spec), root_column(row.spec),
                     half_columns(row.halves[0]), half_columns(row.halves[1]));
}

std::string sweep_footer(const SweepOptions& options, const Sweep& sweep) {
  return fmt::format(
      "# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:g} \n#\n"
      "# Collective test concluded: {}_perf\n",
      sweep.wrong(), sweep.wrong() == 0 ? "OK" : "FAILED", sweep.mean_busbw().gbytes(),
      name_of(options.operation));
}

std::string sweep_json(const SweepOptions& options, const Sweep& sweep) {
  Json ranks = Json::array();
  for (const SweepRank& rank : sweep.ranks) {
    ranks.push_back({{"node", rank.host},
                     {"pid", rank.pid},
                     {"device", rank.model},
                     {"pci_address", rank.address}});
  }
  Json rows = Json::array();
  for (const SweepRow& row : sweep.rows) {
    rows.push_back({{"bytes", row.size.count},
                    {"count", row.count},
                    {"type", name_of(row.spec.type)},
                    {"redop", reduction_column(row.spec)},
                    {"root", root_column(row.spec)},
                    {"out_of_place", half_json(row.halves[0])},
                    {"in_place", half_json(row.halves[1])}});
  }
  const Json json{{"schema", 1},
                  {"collective", name_of(options.operation)},
                  {"backend", name_of(sweep.backend)},
                  {"library", sweep.library},
                  {"ranks", ranks},
                  {"rows", rows},
                  {"wrong", sweep.wrong()},
                  {"average_busbw_gbs", sweep.mean_busbw().gbytes()}};
  return json.dump(2) + '\n';
}

}  // namespace culprit
