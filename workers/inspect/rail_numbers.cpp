#include "workers/inspect/rail_numbers.h"

#include <algorithm>
#include <map>
#include <string>

namespace culprit {
namespace {

using Layout = std::vector<NodePort>;

// What may stay the same from node to node, most trusted first. Names come last, because the
// kernel numbers them afresh when a card is missing.
enum class PlaceKey { pci_address, gpu, name };

// An empty key matches nothing. Ports that share a key are told apart by their order.
std::vector<std::string> place_keys(const Layout& ports, PlaceKey by) {
  std::vector<std::string> keys;
  std::map<std::string, int> seen;
  for (const NodePort& port : ports) {
    std::string key = by == PlaceKey::name ? port.nic.name : port.pci_address;
    if (by == PlaceKey::gpu) key = port.nic.gpu ? std::to_string(*port.nic.gpu) : "";
    keys.push_back(key.empty() ? key : key + "#" + std::to_string(seen[key]++));
  }
  return keys;
}

constexpr int kUnplaced = -1;

// For each port, its place in the pattern, by the key that places the most.
std::vector<int> match_places(const Layout& ports, const Layout& pattern) {
  std::vector<int> best(ports.size(), kUnplaced);
  for (const PlaceKey by : {PlaceKey::pci_address, PlaceKey::gpu, PlaceKey::name}) {
    const auto known = place_keys(pattern, by);
    std::vector<int> places;
    for (const std::string& key : place_keys(ports, by)) {
      const auto found = key.empty() ? known.end() : std::find(known.begin(), known.end(), key);
      places.push_back(found == known.end() ? kUnplaced : static_cast<int>(found - known.begin()));
    }
    if (std::count(places.begin(), places.end(), kUnplaced) <
        std::count(best.begin(), best.end(), kUnplaced)) {
      best = std::move(places);
    }
  }
  return best;
}

// The first node with the commonest number of ports. In a tie, a port is likelier lost than gained.
Layout usual_layout(const std::vector<Layout>& nodes) {
  std::map<std::size_t, int> votes;
  for (const Layout& ports : nodes) votes[ports.size()] += ports.empty() ? 0 : 1;
  return *std::max_element(nodes.begin(), nodes.end(), [&](const Layout& a, const Layout& b) {
    return std::pair(votes[a.size()], a.size()) < std::pair(votes[b.size()], b.size());
  });
}

}  // namespace

void number_rails(std::vector<Layout>& nodes) {
  if (nodes.empty()) return;
  Layout pattern = usual_layout(nodes);
  for (Layout& ports : nodes) {
    std::vector<int> places = match_places(ports, pattern);
    // With nothing missing, a partial match is chance: the node is only named or built otherwise.
    if (ports.size() == pattern.size() && std::count(places.begin(), places.end(), kUnplaced) > 0) {
      places.assign(ports.size(), kUnplaced);
    }
    int free_place = 0;
    for (std::size_t i = 0; i < ports.size(); ++i) {
      while (std::count(places.begin(), places.end(), free_place) > 0) ++free_place;
      if (places[i] == kUnplaced) places[i] = free_place;
      if (places[i] == static_cast<int>(pattern.size())) pattern.push_back(ports[i]);
      ports[i].nic.rail = places[i];
    }
    std::sort(ports.begin(), ports.end(),
              [](const NodePort& a, const NodePort& b) { return a.nic.rail < b.nic.rail; });
  }
}

}  // namespace culprit
