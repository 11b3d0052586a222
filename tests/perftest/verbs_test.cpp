// The write test and the ring on the stand-in for libibverbs, for what Soft-RoCE cannot show.

#include <gmock/gmock.h>

#include <future>
#include <nlohmann/json.hpp>

#include "tests/stand_ins/verbs.h"
#include "workers/probe/open_measurement.h"

namespace culprit {
namespace {

using testing::HasSubstr;

// Takes a trial's members through its steps, as the coordinator would. Gives the first failure.
Result run_members(std::vector<Task> tasks,
                   const std::vector<std::string>& tokens = {"a", "a", "a"}) {
  ProbeContext context;
  std::vector<std::unique_ptr<Measurement>> members;
  const std::size_t count = tasks.size();
  try {
    for (Task& task : tasks) {
      task.position = static_cast<int>(members.size());
      task.members = static_cast<int>(count);
      task.duration = Seconds(0.02);
      members.push_back(
          open_measurement(task, {tokens.at(members.size()), Transport::verbs}, context));
    }
    for (std::size_t i = 0; i < count; ++i) {
      members[i]->connect(members[(i + count - 1) % count]->offer(),
                          members[(i + 1) % count]->offer(), members[0]->offer(),
                          deadline_in(Seconds(20)));
    }
    std::vector<std::future<Result>> results;
    results.reserve(count);
    for (const auto& member : members) {
      results.push_back(std::async(
          std::launch::async, [&member] { return member->measure(deadline_in(Seconds(20))); }));
    }
    Result timed;
    for (auto& result : results) {
      if (Result own = result.get(); !own.samples.empty()) timed = std::move(own);
    }
    return timed;
  } catch (const MeasurementFailure& failure) {
    return {.status = failure.status(), .message = failure.what()};
  }
}

std::vector<Task> write_between(const char* from, const char* to) {
  return {{.role = Role::write_source, .nics = {from}}, {.role = Role::write_target, .nics = {to}}};
}

TEST(VerbsWrite, AddressesInfinibandByLidWithTheSmallerMtu) {
  const Result result = run_members(write_between("ib0", "ib1"));
  ASSERT_EQ(result.status, Status::ok) << result.message;
  EXPECT_EQ(result.samples.size(), 5);
  EXPECT_GT(result.queue_pairs.size(), 1);
  const ibv_qp_attr connection = stand_in_last_connection();
  EXPECT_EQ(connection.path_mtu, IBV_MTU_2048);
  EXPECT_NE(connection.ah_attr.dlid, 0);
  EXPECT_EQ(connection.ah_attr.is_global, 0);
}

TEST(VerbsWrite, FindsTheRoceV2GidBeyondAHoleAndFollowsTheJobsClass) {
  ::setenv("NCCL_IB_TC", "106", 1);
  ::setenv("NCCL_IB_SL", "3", 1);
  const Result result = run_members(write_between("roce0", "roce1"));
  ::unsetenv("NCCL_IB_TC");
  ::unsetenv("NCCL_IB_SL");
  ASSERT_EQ(result.status, Status::ok) << result.message;
  const ibv_ah_attr address = stand_in_last_connection().ah_attr;
  EXPECT_EQ(address.is_global, 1);
  EXPECT_EQ(address.grh.sgid_index, 5);
  EXPECT_EQ(address.grh.traffic_class, 106);
  EXPECT_EQ(address.sl, 3);
}

TEST(VerbsWrite, NoticesAChangedBit) {
  EXPECT_EQ(run_members(write_between("ib0", "faulty0")).status, Status::wrong);
}

TEST(VerbsWrite, TurnsAwayAPeerWithAnotherToken) {
  EXPECT_THAT(run_members(write_between("ib0", "ib1"), {"ours", "theirs"}).message,
              HasSubstr("token"));
}

TEST(VerbsWrite, OddHardwareGetsItsCauseAndRemedy) {
  const Result efa = run_members(write_between("efa0", "ib0"));
  EXPECT_EQ(efa.status, Status::unsupported);
  EXPECT_THAT(efa.message, HasSubstr("EFA"));
  EXPECT_THAT(run_members(write_between("tight0", "ib0")).message, HasSubstr("ulimit -l"));
  EXPECT_THAT(run_members(write_between("down0", "ib0")).message, HasSubstr("down0"));
  EXPECT_THAT(run_members(write_between("mlx5_9", "ib0")).message, HasSubstr("roce1"));
}

TEST(VerbsRing, SumsComeOutRightOnTwoRails) {
  const Task member{.nics = {"ib0", "roce0"}, .sizes = {Bytes{1000}, Bytes::kib(96)}};
  const Result result = run_members({member, member, member});
  ASSERT_EQ(result.status, Status::ok) << result.message;
  EXPECT_EQ(result.curve.size(), 2);
}

TEST(VerbsRing, NoticesAChangedBit) {
  const std::vector sizes{Bytes::kib(96)};
  EXPECT_EQ(run_members({{.nics = {"ib0"}, .sizes = sizes}, {.nics = {"faulty0"}, .sizes = sizes}})
                .status,
            Status::wrong);
}

}  // namespace
}  // namespace culprit
