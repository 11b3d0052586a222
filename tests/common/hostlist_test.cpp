#include "common/hostlist.h"

#include <gmock/gmock.h>

#include <random>

#include "common/errors.h"

namespace culprit {
namespace {

using testing::ElementsAre;

TEST(Hostlist, ExpandsRangesWidthsAndProducts) {
  EXPECT_THAT(expand_hostlist("n[008-010,3] head"),
              ElementsAre("n008", "n009", "n010", "n3", "head"));
  EXPECT_THAT(expand_hostlist("r[0-1]n[9-10]-ib"),
              ElementsAre("r0n9-ib", "r0n10-ib", "r1n9-ib", "r1n10-ib"));
}

TEST(Hostlist, RefusesBrokenAndHugeLists) {
  for (const char* list : {"n[1-", "n1]", "n[]", "n[3-1]", "n[a-c]", "n[[1]]", "n[0-99999999999]",
                           "a[0-999]b[0-999]", "a[1-60000],b[1-60000]"}) {
    EXPECT_THROW(expand_hostlist(list), BadInput) << list;
  }
}

TEST(Hostlist, CompressesRuns) {
  EXPECT_EQ(compress_hostlist({"n01", "n02", "n03", "n07", "head", "g9", "g10", "x1"}),
            "n[01-03,07],head,g[9-10],x1");
}

TEST(Hostlist, CompressingLosesNothing) {
  std::mt19937 random(1);
  for (int attempt = 0; attempt < 200; ++attempt) {
    std::vector<std::string> names;
    for (int i = 0; i < 12; ++i) {
      const std::array stems{"n", "n0", "gpu-", ""};
      names.push_back(stems.at(random() % stems.size()) + std::to_string(8 + random() % 4));
    }
    EXPECT_EQ(expand_hostlist(compress_hostlist(names)), names);
  }
}

}  // namespace
}  // namespace culprit
