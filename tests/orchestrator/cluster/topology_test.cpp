#include "orchestrator/cluster/topology.h"

#include <gmock/gmock.h>

#include "tests/refusal.h"

namespace culprit {
namespace {

using testing::HasSubstr;

TEST(Topology, ReadsAFileAsSitesWriteIt) {
  const Topology topology = parse_topology(
      "# rack 1\n"
      "switchname=leaf0  NODES=gpu[01-02],gpu09 LinkSpeed=400  # the old row\n"
      "\n"
      "SwitchName=leaf1\tNodes=gpu03,\\\n  gpu04\n"
      "SwitchName=spine Switches=leaf[0-1]",
      "topology.conf");
  Inventory inventory{
      .nodes = {{.name = "gpu01"}, {.name = "GPU04.lab.example"}, {.name = "gpu77"}}};
  EXPECT_EQ(apply_topology(topology, inventory), 2);
  EXPECT_EQ(inventory.nodes[0].leaf, "leaf0");
  EXPECT_EQ(inventory.nodes[1].leaf, "leaf1");
  EXPECT_EQ(inventory.nodes[2].leaf, "");
}

TEST(Topology, ABrokenLineGetsItsNumber) {
  for (const std::string line : {"SwitchName=a Node=n1", "SwitchName=a Nodes=n[1-", "SwitchName=a",
                                 "n1 n2", "SwitchName=a Nodes=n[1-999999999]"}) {
    EXPECT_THAT(refusal_of([&] { parse_topology("# one\n\n" + line, "t.conf"); }),
                HasSubstr("t.conf, line 3"))
        << line;
  }
  EXPECT_THAT(refusal_of([] { parse_topology("# nothing", "t.conf"); }),
              HasSubstr("lists no nodes"));
}

}  // namespace
}  // namespace culprit
