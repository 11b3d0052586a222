#pragma once

#include <optional>
#include <string>

#include "common/child_process.h"
#include "orchestrator/launch/launcher.h"
#include "orchestrator/run/relay.h"

namespace culprit {

// One mpirun or srun, and what its rank 0 sends. When this is destroyed the launcher is ended,
// politely at first, since only it can clear up on the hosts.
class LaunchedJob {
 public:
  LaunchedJob(const LaunchLine& line, std::string briefing, RunOutput& output);
  LaunchedJob(const LaunchedJob&) = delete;
  LaunchedJob& operator=(const LaunchedJob&) = delete;
  ~LaunchedJob();

  // Passes on what has come, waiting briefly for it. Returns whether the run is still going.
  bool follow();

  // What rank 0 said at its end: ok if it has given all it has. Otherwise refusal() says why not.
  std::optional<ExitStatus> last_word() const { return last_word_; }
  const std::string& refusal() const { return refusal_; }
  bool has_spoken() const { return has_spoken_; }
  Seconds silence() const { return Clock::now() - last_heard_; }
  std::string how_it_ended() const;

  // The job has ended well, so the launcher gets a moment to finish by itself.
  void expect_clean_exit() { clean_exit_ = true; }

 private:
  void take(FrameKind kind, const std::string& text);
  bool ends_within(Seconds wait);

  ChildProcess launcher_;
  std::string briefing_;
  RunOutput& output_;
  FrameReader frames_;
  std::optional<int> wait_status_;
  std::optional<ExitStatus> last_word_;
  std::string refusal_;
  std::string first_errors_;
  Clock::time_point last_heard_ = Clock::now();
  bool has_spoken_ = false;
  bool clean_exit_ = false;
};

}  // namespace culprit
