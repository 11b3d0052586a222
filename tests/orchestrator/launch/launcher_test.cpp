#include "orchestrator/launch/launcher.h"

#include <gmock/gmock.h>

#include "common/shell.h"

namespace culprit {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

std::string job_line(const Launcher& launcher) {
  return shell_line(launcher.job({{"g1", "", 8}, {"g2", "", 8}}, {"run", "--survey"}).words);
}

TEST(Launcher, BuildsTheLineForOpenMpi4And5) {
  Launcher launcher{.program = "/opt/culprit",
                    .extra = {"--tag-output"},
                    .environment = {{"NCCL_IB_HCA", "mlx5"}, {"API_KEY", "x"}}};
  EXPECT_EQ(job_line(launcher),
            "mpirun --host g1,g2 -np 2 --bind-to none --mca plm_rsh_args '-o BatchMode=yes -o "
            "ConnectTimeout=10' --mca plm_rsh_no_tree_spawn 1 -x NCCL_IB_HCA --tag-output "
            "/opt/culprit run --survey");
  launcher.open_mpi = 5;
  EXPECT_THAT(job_line(launcher), HasSubstr("--prtemca plm_ssh_args '-o BatchMode=yes"));
  EXPECT_THAT(job_line(launcher), Not(HasSubstr("plm_rsh")));
}

TEST(Launcher, NeverRepeatsWhatTheUserGave) {
  const Launcher launcher{.program = "c",
                          .extra = {"--mca", "plm_rsh_args", "-p 2222", "--bind-to", "numa"}};
  EXPECT_THAT(job_line(launcher), Not(testing::AnyOf(HasSubstr("BatchMode"), HasSubstr("none"))));
  EXPECT_EQ(shell_line(launcher.login({"g1", "ops"}, false)),
            "ssh -o BatchMode=yes -o ConnectTimeout=10 -p 2222 ops@g1 'c identify'");
}

TEST(Launcher, LogsInAsMpirunWill) {
  const Launcher launcher{.program = "/my tools/c",
                          .environment = {{"OMPI_MCA_plm_rsh_agent", "kubexec"}}};
  EXPECT_EQ(launcher.login({"g1"}, false), (Words{"kubexec", "g1", "'/my tools/c' identify"}));
  EXPECT_EQ(launcher.login({"localhost"}, true), (Words{"/my tools/c", "identify"}));
}

TEST(Launcher, UsersAndLongListsGoInAHostfile) {
  EXPECT_EQ(Launcher().job({{"g1", "ops"}, {"g2"}}, {}).hostfile, "ops@g1 slots=1\ng2 slots=1\n");
  EXPECT_TRUE(Launcher().job(parse_host_list("gpu-node-[1-16384]", ""), {}).hostfile);
}

TEST(Launcher, SrunTestsTheJobsOwnContainer) {
  Launcher launcher{.kind = LauncherKind::srun, .program = "c", .extra = {"--container-image=job"}};
  EXPECT_THAT(job_line(launcher), HasSubstr("--ntasks-per-node=1"));
  EXPECT_THAT(job_line(launcher), EndsWith("--mpi=pmix --container-image=job c run --survey"));
  EXPECT_THAT(launcher.login({"g1"}, false), testing::Contains("--container-image=job"));
  launcher.environment["SLURM_GPUS_PER_TASK"] = "1";
  EXPECT_THAT(job_line(launcher), HasSubstr("--ntasks=16 --ntasks-per-node=8"));
}

}  // namespace
}  // namespace culprit
