#include <cmath>
#include <set>

#include "common/names.h"
#include "orchestrator/report/forms.h"

namespace culprit {
namespace {

using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// Prometheus reads an empty label as one that is not there.
std::string label_set(Labels labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    if (value.empty()) continue;
    text += text.empty() ? '{' : ',';
    text += name;
    text += "=\"";
    for (const char c : printable(value)) {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
    }
    text += '"';
  }
  return text.empty() ? text : text + '}';
}

// One metric. node_exporter drops a whole file that has a series twice, so the first one stands.
class Gauge {
 public:
  Gauge(std::string& file, std::string_view name, std::string_view help)
      : file_(file), name_(name), help_(help) {}

  void set(double value, Labels labels = {}) {
    if (series_.empty()) {
      file_ += fmt::format("# HELP culprit_{0} {1}\n# TYPE culprit_{0} gauge\n", name_, help_);
    }
    const auto [series, is_new] = series_.insert(label_set(labels));
    if (is_new) file_ += fmt::format("culprit_{}{} {:.10g}\n", name_, *series, value);
  }

 private:
  std::string& file_;
  std::string_view name_;
  std::string_view help_;
  std::set<std::string> series_;
};

std::string number_label(const std::optional<int>& number) {
  return number ? std::to_string(*number) : "";
}

void add_run_metrics(std::string& file, const Report& report) {
  const Diagnosis& diagnosis = report.diagnosis;
  Gauge(file, "run_start_timestamp_seconds", "When the run began.")
      .set(Seconds(report.journal.started.time_since_epoch()).count());
  Gauge(file, "run_duration_seconds", "How long the run took.").set(report.journal.elapsed.count());
  Gauge(file, "run_complete", "1 if the search reached its end.").set(diagnosis.complete ? 1 : 0);

  Gauge verdict(file, "verdict", "1 for the run's verdict, and 0 for the others.");
  for (const std::string_view name : names_of(diagnosis.verdict)) {
    verdict.set(name == name_of(diagnosis.verdict) ? 1 : 0, {{"verdict", name}});
  }

  Gauge nodes(file, "nodes", "Nodes that were tested, cleared, and left out of hostfile.clean.");
  nodes.set(report.tested().size(), {{"state", "tested"}});
  nodes.set(diagnosis.cleared.size(), {{"state", "cleared"}});
  nodes.set(report.excluded().size(), {{"state", "excluded"}});

  Gauge busbw(file, "busbw_bytes_per_second", "All-reduce bus bandwidth.");
  for (const auto& [figure, rate] : {std::pair{"expected", diagnosis.busbw.expected},
                                     {"measured", diagnosis.busbw.measured},
                                     {"job_settings", diagnosis.busbw.job_settings},
                                     {"without_culprits", diagnosis.busbw.without_culprits}}) {
    if (rate) busbw.set(rate->bytes_per_second(), {{"figure", figure}});
  }
}

void add_fault_metrics(std::string& file, const Report& report) {
  Gauge named(file, "named_speed_ratio", "A culprit's speed, as a share of a healthy part's.");
  for (const Culprit& culprit : report.diagnosis.culprits) {
    // An uplink whose switch is not known goes by the first node behind it.
    const bool by_nodes = culprit.leaf.empty() && !culprit.nodes.empty();
    named.set(culprit.share,
              {{"kind", name_of(culprit.kind)},
               {"node", culprit.node ? report.name(*culprit.node) : ""},
               {"peer", culprit.peer ? report.name(*culprit.peer) : ""},
               {"switch", by_nodes ? "above " + report.name(culprit.nodes.front()) : culprit.leaf},
               {"device", culprit.device},
               {"rail", number_label(culprit.rail)},
               {"local_rank", number_label(culprit.local_rank)},
               {"cause", culprit.cause}});
  }
  Gauge found(file, "finding", "1 for each finding.");
  for (const Finding& finding : report.diagnosis.findings) {
    found.set(1, {{"code", finding.code},
                  {"severity", name_of(finding.severity)},
                  {"node", finding.node},
                  {"device", finding.device}});
  }
}

void add_survey_metrics(std::string& file, const Report& report) {
  const auto shown = [](double share) { return std::round(share * 1e3) / 1e3; };
  Gauge nics(file, "nic_speed_ratio", "A NIC's speed, as a share of its healthy peers'.");
  for (const PartReading& reading : report.diagnosis.readings) {
    const Node& node = report.inventory().nodes.at(reading.node);
    const Nic* nic = reading.rail ? node.nic_on(*reading.rail) : nullptr;
    if (nic == nullptr) continue;
    nics.set(shown(reading.share),
             {{"node", node.name}, {"device", nic->name}, {"rail", number_label(reading.rail)}});
  }
  Gauge gpus(file, "gpu_speed_ratio", "A GPU's speed, as a share of its healthy peers'.");
  for (const PartReading& reading : report.diagnosis.readings) {
    if (!reading.local_rank) continue;
    gpus.set(shown(reading.share), {{"node", report.name(reading.node)},
                                    {"local_rank", number_label(reading.local_rank)}});
  }
}

}  // namespace

std::string report_metrics(const Report& report) {
  std::string file;
  add_run_metrics(file, report);
  add_fault_metrics(file, report);
  if (report.journal.observations.settings.survey) add_survey_metrics(file, report);
  return file;
}

}  // namespace culprit
