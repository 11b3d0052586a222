#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <string>

#include "orchestrator/search/search.h"
#include "orchestrator/simulator/model.h"

namespace culprit {

using Places = std::set<std::string>;  // "nic n11 3", "uplink n05 n06", "fleet"

// A whole search on a modelled cluster.
struct Simulation {
  // It may change the inventory before the search, and a result before the search sees it.
  struct Tampering {
    std::function<void(Observations&)> before;
    std::function<void(const Trial&, Result&)> result;
  };

  explicit Simulation(const std::string& yaml, const SearchSettings& settings = {},
                      const Tampering& tampering = {});

  Places planted() const;
  Places named() const;
  std::set<std::string> codes() const;  // of the findings that are errors

  Scenario scenario;
  Observations observations;
  Diagnosis diagnosis;
};

}  // namespace culprit
