#include "workers/agent/hostfile_name.h"

#include <gmock/gmock.h>

namespace culprit {
namespace {

using testing::ElementsAre;

TEST(DaemonHosts, ReadsOpenMpisMap) {
  EXPECT_THAT(daemon_hosts("head,n[2:3,1-2]-ib@0(4)"),
              ElementsAre("head", "n03-ib", "n01-ib", "n02-ib"));
  EXPECT_THAT(daemon_hosts("head,[3:192].0.2.11@0(2)"), ElementsAre("head", "192.0.2.11"));
}

TEST(DaemonHosts, GuessesNothing) {
  for (const char* map : {"", "a,b", "a,b@0(3)", "a,b@1,0", "n[2:1@0(1)", "n[1-2]@0(2)"}) {
    EXPECT_THAT(daemon_hosts(map), testing::IsEmpty()) << map;
  }
}

}  // namespace
}  // namespace culprit
