#include "orchestrator/simulator/scenario.h"

#include <gmock/gmock.h>

#include "tests/refusal.h"

namespace culprit {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Scenario, ReadsAClusterAndItsFaults) {
  const Scenario scenario = parse_scenario(
      "nodes: 20\nlink-rate: 200G\nfaults:\n  - {kind: nic, node: n07, rail: 3, factor: 0.4, "
      "direction: rx}\n",
      "s.yaml");
  EXPECT_EQ(scenario.nodes(), 20);
  EXPECT_EQ(scenario.groups[0].link_rate, Bandwidth::from_gbits(200));
  ASSERT_EQ(scenario.faults.size(), 1);
  EXPECT_EQ(scenario.name_of(scenario.faults[0].node), "n07");
  EXPECT_EQ(scenario.faults[0].rail, 3);
  EXPECT_EQ(scenario.faults[0].direction, Direction::rx);
}

TEST(Scenario, RefusesWhatTheClusterLacksWithItsLine) {
  const auto refusal = [](const std::string& rest) {
    return refusal_of([&] { parse_scenario("nodes: 20\n" + rest, "s.yaml"); });
  };
  EXPECT_THAT(refusal("nods: 3"), AllOf(HasSubstr("line 2"), HasSubstr("nods")));
  EXPECT_THAT(refusal("faults: [{kind: node, node: n21}]"),
              AllOf(HasSubstr("line 2"), HasSubstr("n21")));
  EXPECT_THAT(refusal("faults: [{kind: nic, node: n01, rail: 8}]"), HasSubstr("rail"));
  EXPECT_THAT(refusal("faults: [{kind: cable}]"), HasSubstr("uplink"));
}

}  // namespace
}  // namespace culprit
