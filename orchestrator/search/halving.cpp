#include "orchestrator/search/halving.h"

#include <algorithm>

namespace culprit::search {
namespace {

Group hop_after(const Group& group, std::size_t place) {
  return group.with({group.nodes[place], group.nodes[(place + 1) % group.nodes.size()]});
}

// The suspects, and after them enough healthy nodes to make a ring of `size`.
Group padded(Group suspects, const std::vector<NodeId>& spares, std::size_t size,
             bool from_the_end) {
  const auto missing = static_cast<std::ptrdiff_t>(size - suspects.nodes.size());
  const auto first = from_the_end ? spares.end() - missing : spares.begin();
  suspects.nodes.insert(suspects.nodes.end(), first, first + missing);
  return suspects;
}

}  // namespace

Halving::Halving(const Analysis& analysis, const RingLog& log, bool patient)
    : roster_(analysis.roster),
      log_(log),
      patient_(patient),
      round_(analysis.begin(Stage::groups)) {}

void Halving::measure(const Group& group) {
  if (group.nodes.size() == 2) {
    round_.add(pair_path(roster_, group.nodes[0], group.nodes[1], group.rails, group.algorithm));
  } else {
    round_.add_ring(group.nodes, group.rails, group.algorithm);
  }
}

void Halving::look_at(const Group& group) {
  const Standing standing = log_.standing(group);
  const bool is_pair = group.nodes.size() == 2;
  if (standing == Standing::untried || (is_pair && patient_ && standing == Standing::doubtful)) {
    measure(group);
    return;
  }
  if (standing == Standing::fine) fine_.push_back(group);

  if (standing == Standing::doubtful || standing == Standing::bad) split(group);
}

// Returns whether all are fine. One fast trial does not clear a part of a ring that flaps.
bool Halving::look_at_all(const std::vector<Group>& parts, const Group& whole) {
  for (const Group& part : parts) look_at(part);
  const auto is_fine = [&](const Group& part) { return log_.standing(part) == Standing::fine; };
  if (!std::ranges::all_of(parts, is_fine)) return false;
  const bool flaps =
      std::ranges::count(log_.readings(whole), Outcome::unsteady, &RingReading::outcome) > 0;
  bool cleared = true;
  for (const Group& part : parts) {
    if (!flaps || log_.readings(part).size() > 1) continue;
    measure(part);
    cleared = false;
  }
  return cleared;
}

void Halving::split(const Group& group) {
  const std::size_t size = group.nodes.size();
  if (size <= 2) return;
  const std::size_t middle = (size + 1) / 2;
  const bool parts_fine =
      size == 3
          ? look_at_all({hop_after(group, 0), hop_after(group, 1), hop_after(group, 2)}, group)
          : look_at_all({group.part(0, middle), group.part(middle, size)}, group);
  const Standing standing = log_.standing(group);
  if (!parts_fine || (standing != Standing::doubtful && standing != Standing::bad)) return;
  // Two healthy halves of a slow whole: the fault lies between them.
  if (size > 3 && !look_at_all({hop_after(group, middle - 1), hop_after(group, size - 1)}, group))
    return;
  if (standing == Standing::doubtful) {
    measure(group);
  } else if (!slow_whole_ || size < slow_whole_->nodes.size()) {
    slow_whole_ = group;
  }
}

std::optional<GroupFault> Halving::pad() {
  if (!slow_whole_) return {};
  const std::size_t size = slow_whole_->nodes.size();
  std::vector<NodeId> spares;
  for (const Group& group : fine_) {
    if (group.nodes.size() + 1 >= size && group.nodes.size() > 2)
      spares.insert(spares.end(), group.nodes.begin(), group.nodes.end());
  }
  std::erase_if(spares,
                [&](NodeId node) { return std::ranges::count(slow_whole_->nodes, node) > 0; });
  if (spares.size() + 1 < size) return {};

  Group suspects = *slow_whole_;
  while (suspects.nodes.size() > 1) {
    const std::size_t middle = suspects.nodes.size() / 2;
    const std::array halves{suspects.part(0, middle), suspects.part(middle, suspects.nodes.size())};
    const std::array rings{padded(halves[0], spares, size, false),
                           padded(halves[1], spares, size, true)};
    const auto is_slow = [&](const Group& ring) {
      const Standing standing = log_.standing(ring);
      return standing == Standing::doubtful || standing == Standing::bad;
    };
    const auto* const slow = std::ranges::find_if(rings, is_slow);
    if (slow == rings.end()) {
      for (const Group& ring : rings) {
        if (log_.standing(ring) == Standing::untried) measure(ring);
      }
      return {};
    }
    suspects = halves.at(slow - rings.begin());
  }
  return confirm(suspects.nodes[0], spares);
}

// The ring must be slow with the node twice, and fine with another in its place twice.
std::optional<GroupFault> Halving::confirm(NodeId node, const std::vector<NodeId>& spares) {
  const std::vector<NodeId>& members = slow_whole_->nodes;
  const NodeId stand_in = members[members[0] == node ? 1 : 0];
  const GroupFault fault{node, padded(slow_whole_->with({node}), spares, members.size(), false),
                         padded(slow_whole_->with({stand_in}), spares, members.size(), false)};
  bool settled = true;
  for (const Group& ring : {fault.slow, fault.fine}) {
    if (log_.readings(ring).size() > 1 && log_.standing(ring) != Standing::doubtful) continue;
    measure(ring);
    settled = false;
  }
  if (!settled || log_.standing(fault.slow) != Standing::bad ||
      log_.standing(fault.fine) != Standing::fine)
    return {};
  return fault;
}

}  // namespace culprit::search
