// Errors that stopped a job, and which rank they point to.

#include <algorithm>
#include <tuple>

#include "common/shell.h"
#include "orchestrator/causes/inquiry.h"

namespace culprit {
namespace {

constexpr int kFlushed = 5;

struct StatusMeaning {
  const char* meaning;
  const char* next;
};

StatusMeaning meaning_of_status(int status) {
  constexpr const char* kBothEnds =
      "ibstat; dmesg -T | tail  # on both ends; then ib_write_bw between them";
  switch (status) {
    case 4:
      return {
          "a local protection error, which usually means that ACS or the IOMMU breaks GPUDirect",
          "lspci -vvv | grep ACSCtl  # as root"};
    case kFlushed:
      return {"a flush, which follows an earlier error here or at the peer",
              "Look for the first error in every rank's log"};
    case 9:
      return {"an invalid request, as when the two ends differ in MTU",
              "ibv_devinfo | grep active_mtu  # on both ends"};
    case 10:
    case 11:
      return {"an error at the peer, which could not write to its memory",
              "lspci -vvv | grep ACSCtl; dmesg -T | tail  # on the peer"};
    case 12:
      return {
          "its retries used up: the peer or the path to it is dead, or the GID is wrong. The node "
          "that says so is often the victim",
          kBothEnds};
    case 13: return {"a receiver that was not ready", kBothEnds};
    default: return {"an error", kBothEnds};
  }
}

// Peers are named by the address of their bootstrap interface.
class PeerNames {
 public:
  explicit PeerNames(const std::vector<NodeEvidence>& nodes) {
    for (const NodeEvidence& node : nodes) {
      const std::string bootstrap = value_of(node.traits, trait::kBootstrap);
      if (!bootstrap.empty() && !node.name.empty())
        names_.emplace(bootstrap.substr(bootstrap.find(':') + 1), node.name);
    }
  }
  std::string operator()(const std::string& peer) const {
    const auto found = names_.find(peer);
    return found == names_.end() ? peer : fmt::format("{} ({})", found->second, peer);
  }

 private:
  std::map<std::string, std::string> names_;
};

std::string only_listed_port(const NodeEvidence& node) {
  const auto listed = listed_ports(node);
  return listed.size() == 1 ? *listed.begin() : "";
}

void check_rdma_errors(CauseInquiry& inquiry, const NodeEvidence& node,
                       const PeerNames& name_of_peer) {
  using enum EventKind;
  std::vector<const Event*> events;
  for (const Event& event : node.events) {
    if (event.kind == completion_error || event.kind == connect_error ||
        event.kind == verbs_error || event.kind == register_error ||
        (event.kind == pin_error && mentions(event.text, "ibv_"))) {
      events.push_back(&event);
    }
  }
  // One failure flushes every other connection, so each node is reported by its first.
  const auto first =
      std::min_element(events.begin(), events.end(), [](const Event* a, const Event* b) {
        return std::tuple(a->code == kFlushed, a->first) <
               std::tuple(b->code == kFlushed, b->first);
      });
  if (first == events.end()) return;
  const Event& event = **first;
  Finding finding{.code = "rdma-error",
                  .severity = Severity::error,
                  .device = event.device,
                  .next = "ibv_devinfo -v; ulimit -l  # in the job's own container"};
  for (const Event* other : events) {
    if (finding.device.empty()) finding.device = other->device;
  }
  if (finding.device.empty()) finding.device = only_listed_port(node);
  if (finding.device.empty() && !inquiry.job.writes.empty())
    finding.device = inquiry.job.writes.back().device;
  if (event.kind == completion_error) {
    const StatusMeaning status = meaning_of_status(event.code.value_or(0));
    finding.summary =
        fmt::format("A transfer{} ended with {}.",
                    event.peer.empty() ? "" : " with " + name_of_peer(event.peer), status.meaning);
    finding.next = status.next;
  } else if (event.kind == connect_error) {
    finding.summary =
        "A queue pair could not be connected: there is no path to the peer's address.";
    finding.next = "show_gids; ibstat  # on both ends; then ib_write_bw between them";
  } else {
    finding.summary = event.kind == verbs_error
                          ? "The adapter reported an error."
                          : "The adapter was refused the memory that it needs.";
  }
  inquiry.report(node, event, std::move(finding));
}

void check_connections(CauseInquiry& inquiry, const NodeEvidence& node,
                       const PeerNames& name_of_peer) {
  if (const Event* event = first_event(node, EventKind::bootstrap_error)) {
    const std::string interface = value_of(node.traits, trait::kBootstrap);
    inquiry.report(
        node, *event,
        {.code = "bootstrap-failure",
         .severity = Severity::error,
         .summary = fmt::format(
             "The ranks could not reach each other over TCP to set up{}.{}",
             event->peer.empty() ? "" : ": no connection to " + name_of_peer(event->peer),
             interface.empty()
                 ? ""
                 : fmt::format(" NCCL chose {}.", interface.substr(0, interface.find(':')))),
         .next = "ip -br address  # then set NCCL_SOCKET_IFNAME to an interface that all nodes "
                 "share, and check the firewall"});
    if (mentions(event->text, "No route to host") || mentions(event->text, "unreachable")) {
      inquiry.report(node, *event,
                     {.code = "unreachable",
                      .severity = Severity::note,
                      .summary = fmt::format("There is no route to {}, or a firewall rejects it.",
                                             name_of_peer(event->peer)),
                      .next = "ping " + shell_word(event->peer)});
    }
  } else if (const Event* closed = first_event(node, EventKind::peer_closed)) {
    using enum EventKind;
    const bool explained = inquiry.rdma_failed() || inquiry.saw(cuda_error) ||
                           inquiry.saw(bootstrap_error) || inquiry.saw(timeout) ||
                           inquiry.saw(pin_error) || inquiry.saw(register_error);
    inquiry.report(
        node, *closed,
        {.code = inquiry.job.any_rank_ready || explained ? "unreachable" : "bootstrap-failure",
         .severity = warning_if(!explained),
         .summary = fmt::format("{} closed its connection, so the cause is in that rank's log.",
                                closed->peer.empty() ? "A peer" : name_of_peer(closed->peer)),
         .next = "dmesg -T | tail  # on the peer: look for the OOM killer"});
  }
  for (const Event& event : node.events) {
    if (event.kind != EventKind::host_unreachable) continue;
    inquiry.report({.code = "unreachable",
                    .severity = Severity::error,
                    .node = event.peer,
                    .summary = "A host does not answer.",
                    .seen = event.text,
                    .expected = "an answer",
                    .where = event.where,
                    .next = event.peer.empty()
                                ? "culprit launch --hostfile HOSTS  # asks each host in turn"
                                : "ssh " + shell_word(event.peer) + " true"});
  }
}

void check_other_errors(CauseInquiry& inquiry, const NodeEvidence& node) {
  if (const Event* event = first_event(node, EventKind::cuda_error)) {
    inquiry.report(node, *event,
                   {.code = "cuda-error",
                    .severity = Severity::error,
                    .summary = "A CUDA call failed.",
                    .next = "nvidia-smi; dmesg -T | grep -i xid"});
  }
  if (const Event* event = first_event(node, EventKind::launch_error)) {
    inquiry.report(
        node, *event,
        {.code = "launch-failure",
         .severity = Severity::error,
         .summary = "The job's processes could not be started.",
         .next = "culprit launch --hostfile HOSTS  # checks the login to each host first"});
  }
  if (const Event* event = first_event(node, EventKind::shared_memory_error)) {
    inquiry.report(node, *event,
                   {.code = "shm-too-small",
                    .severity = Severity::error,
                    .summary = "NCCL could not make or open its shared memory.",
                    .next = "df -h /dev/shm  # Docker needs --shm-size=1g or --ipc=host"});
  }
}

std::string rank_with_host(const JobEvidence& job, int rank) {
  const auto host = job.hosts.find(rank);
  return host == job.hosts.end() ? std::to_string(rank)
                                 : fmt::format("{} ({})", rank, host->second);
}

// A rank that never reached the collective has nothing to time out on, so it is the silent one.
void check_stalls(CauseInquiry& inquiry) {
  const JobEvidence& job = inquiry.job;
  const Stall* first = nullptr;
  std::set<int> timed_out;
  for (const Stall& stall : job.stalls) {
    if (!stall.timed_out) continue;
    timed_out.insert(stall.rank);
    if (first == nullptr || (!stall.time.empty() && stall.time < first->time)) first = &stall;
  }
  constexpr const char* kRemedy =
      "py-spy dump --pid PID  # on that rank; TORCH_NCCL_TRACE_BUFFER_SIZE=2000 records the next "
      "run";
  for (const NodeEvidence& node : inquiry.nodes) {
    const Event* event = first_event(node, EventKind::absent_ranks);
    if (event == nullptr && first == nullptr) event = first_event(node, EventKind::timeout);
    if (event == nullptr) continue;
    inquiry.report(node, *event,
                   {.code = "collective-timeout",
                    .severity = Severity::error,
                    .summary = "A collective never finished.",
                    .next = kRemedy});
  }
  if (first == nullptr) return;

  std::vector<int> absent;
  for (const Stall& stall : job.stalls) {
    if (!timed_out.contains(stall.rank) && stall.last_enqueued &&
        stall.last_enqueued < first->sequence)
      absent.push_back(stall.rank);
  }
  const int ranks =
      std::max(inquiry.facts.ranks.value_or(0), std::min(*timed_out.rbegin(), 1 << 20) + 1);
  // With most ranks silent, the log is just an excerpt.
  if (absent.empty() && 2 * static_cast<int>(timed_out.size()) > ranks) {
    for (int rank = 0; rank < ranks; ++rank) {
      if (!timed_out.contains(rank)) absent.push_back(rank);
    }
  }
  std::vector<std::string> names;
  std::set<std::string> hosts;
  for (const int rank : absent) {
    names.push_back(rank_with_host(job, rank));
    if (job.hosts.contains(rank)) hosts.insert(job.hosts.at(rank));
  }
  inquiry.report(
      {.code = "collective-timeout",
       .severity = Severity::error,
       .node = hosts.size() == 1 ? *hosts.begin() : "",
       .summary = fmt::format(
           "A collective never finished. Rank {} timed out first.{}",
           rank_with_host(job, first->rank),
           absent.empty() ? ""
                          : fmt::format(" Rank {} never arrived, or left no word: look there.",
                                        in_words(names))),
       .seen = fmt::format("{} {} timed out on {}", first->operation, first->sequence.value_or(0),
                           count_of(timed_out.size(), "rank")),
       .expected = "every rank in every collective",
       .where = first->where,
       .next = kRemedy});
}

void check_unfinished_start(CauseInquiry& inquiry, bool other_error) {
  const auto& all = inquiry.job.unfinished;
  const auto widest = std::max_element(
      all.begin(), all.end(), [](const auto& a, const auto& b) { return a.size < b.size; });
  if (widest == all.end()) return;
  const int accounted = static_cast<int>(widest->unfinished.size()) + widest->finished;
  const bool most_seen = 2 * accounted > widest->size;
  std::vector<std::string> ranks;
  const bool some_absent = widest->finished == 0 && accounted < widest->size && most_seen;
  for (int rank = 0; some_absent && rank < widest->size; ++rank) {
    if (!widest->unfinished.contains(rank)) ranks.push_back(std::to_string(rank));
  }
  std::set<std::string> hosts;
  for (const auto& [rank, host] : widest->unfinished) {
    if (some_absent) break;
    ranks.push_back(host.empty() ? std::to_string(rank) : fmt::format("{} ({})", rank, host));
    hosts.insert(host);
  }
  const bool ran = std::any_of(inquiry.job.sweeps.begin(), inquiry.job.sweeps.end(),
                               [](const SweepTable& s) { return !s.rows.empty(); });
  if (ran || (!most_seen && (other_error || inquiry.job.any_rank_ready))) return;
  inquiry.report(
      {.code = "bootstrap-failure",
       .severity = warning_if(most_seen && !other_error &&
                              (some_absent || (accounted == widest->size && widest->finished > 0))),
       .node = hosts.size() == 1 && most_seen ? *hosts.begin() : "",
       .summary = fmt::format("Rank {} never {} NCCL's start-up, as far as this log goes.",
                              in_words(ranks), some_absent ? "began" : "finished"),
       .seen = fmt::format("of {} ranks, {} began and {} finished", widest->size, accounted,
                           widest->finished),
       .expected = "Init COMPLETE from each",
       .where = widest->where,
       .next = "Read the last lines of those ranks' logs"});
}

// A failure that no rule explains must not pass for health.
void check_unexplained(CauseInquiry& inquiry, bool other_error) {
  for (const NodeEvidence& node : inquiry.nodes) {
    const Event* failure = first_event(node, EventKind::nccl_failure);
    const Event* warning = first_event(node, EventKind::other_warning);
    if (other_error || (failure == nullptr && warning == nullptr)) continue;
    inquiry.report(
        node, warning != nullptr ? *warning : *failure,
        {.code = "nccl-error",
         .severity = warning_if(inquiry.saw(EventKind::nccl_failure)),
         .summary = inquiry.saw(EventKind::nccl_failure)
                        ? "NCCL failed, and no rule here explains why."
                        : "NCCL gave a warning that no rule here explains.",
         .next = "export NCCL_DEBUG=INFO  # then read the first NCCL WARN line of every rank"});
  }
}

}  // namespace

void examine_failures(CauseInquiry& inquiry) {
  const PeerNames name_of_peer(inquiry.nodes);
  for (const NodeEvidence& node : inquiry.nodes) {
    check_rdma_errors(inquiry, node, name_of_peer);
    check_connections(inquiry, node, name_of_peer);
    check_other_errors(inquiry, node);
    if (node.nccl.where.empty()) continue;
    for (const char* code : {"rdma-error", "bootstrap-failure", "cuda-error", "collective-timeout",
                             "unreachable", "launch-failure", "shm-too-small", "nccl-error"}) {
      inquiry.checked(code);
    }
  }
  check_stalls(inquiry);
  const auto& found = inquiry.findings();
  const bool other_error = std::any_of(found.begin(), found.end(), [](const Finding& f) {
    return f.severity == Severity::error &&
           !is_one_of(f.code, {"gdr-off", "socket-fallback", "single-nic", "shm-instead-of-p2p"});
  });
  check_unfinished_start(inquiry, other_error);
  check_unexplained(inquiry, other_error);
}

}  // namespace culprit
