#include "orchestrator/launch/launched_job.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include "common/process.h"
#include "common/text.h"

namespace culprit {
namespace {

constexpr Seconds kCleanExitPatience{5};
// mpirun takes two seconds to end its ranks, and for ever if a host is frozen.
constexpr Seconds kTerminationPatience{4};
constexpr std::size_t kErrorsKept = 4096;

// Open MPI's folder on this machine, which it cannot remove if it is killed.
void remove_session_folder(pid_t mpirun) {
  namespace fs = std::filesystem;
  const char* base = "/tmp";
  for (const char* name :
       {"TMP", "TEMP", "TMPDIR", "OMPI_MCA_orte_tmpdir_base", "PRTE_MCA_prte_tmpdir_base"}) {
    if (const char* value = std::getenv(name)) base = value;
  }
  std::error_code error;
  std::error_code ignored;
  for (fs::directory_iterator entry(base, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (entry->is_symlink(ignored)) continue;
    if (name == fmt::format("ompi.{}", mpirun)) {
      fs::remove_all(entry->path(), ignored);  // later releases of Open MPI 5
    }
    if (!name.ends_with(fmt::format(".{}", ::geteuid()))) continue;
    if (name.starts_with("prterun.") &&
        name.ends_with(fmt::format(".{}.{}", mpirun, ::geteuid()))) {
      fs::remove_all(entry->path(), ignored);
    }
    if (name.starts_with("ompi.") &&
        fs::remove_all(entry->path() / fmt::format("pid.{}", mpirun), ignored) > 0) {
      fs::remove(entry->path(), ignored);  // unless other jobs use it
    }
  }
}

}  // namespace

LaunchedJob::LaunchedJob(const LaunchLine& line, std::string briefing, RunOutput& output)
    : launcher_(line.words, {.orphan_signal = SIGTERM, .file = line.hostfile}),
      briefing_(std::move(briefing)),
      output_(output),
      frames_([this](FrameKind kind, const std::string& text) { take(kind, text); },
              [](std::string_view other) { write_all(STDERR_FILENO, printable(other) + '\n'); }) {}

LaunchedJob::~LaunchedJob() {
  if (ends_within(clean_exit_ ? kCleanExitPatience : Seconds(0))) return;
  launcher_.signal(SIGTERM);
  if (ends_within(kTerminationPatience)) return;
  launcher_.signal(SIGKILL);
  ends_within(kTerminationPatience);
  remove_session_folder(launcher_.pid());
}

bool LaunchedJob::ends_within(Seconds wait) {
  for (const Deadline deadline = deadline_in(wait); !launcher_.pump();) {
    if (Clock::now() >= deadline) return false;
    launcher_.output.clear();
    launcher_.errors.clear();
    launcher_.sleep(Seconds(0.02));
  }
  return true;
}

bool LaunchedJob::follow() {
  launcher_.sleep(Seconds(0.1));
  wait_status_ = launcher_.pump();
  first_errors_ += launcher_.errors.substr(0, kErrorsKept - first_errors_.size());
  write_all(STDERR_FILENO, std::exchange(launcher_.errors, {}));
  frames_.feed(std::exchange(launcher_.output, {}));
  // A flag that is wrong only on rank 0's host, such as an interface, is refused before any frame.
  if (wait_status_ == W_EXITCODE(static_cast<int>(ExitStatus::bad_input), 0) && !has_spoken_) {
    last_word_ = ExitStatus::bad_input;
    refusal_ = "the job refused its arguments; see above";
  }
  return !wait_status_ && !last_word_;
}

void LaunchedJob::take(FrameKind kind, const std::string& text) {
  last_heard_ = Clock::now();
  if (kind == FrameKind::want) {
    return launcher_.give_input(briefing_piece(briefing_, parse_integer(text).value_or(0)));
  }
  has_spoken_ = true;
  const auto newline = text.find('\n');
  if (kind == FrameKind::journal) output_.append(text);
  if (kind == FrameKind::log) output_.write_log(text.substr(0, newline), text.substr(newline + 1));
  if (kind != FrameKind::status) return;
  last_word_ = static_cast<ExitStatus>(parse_integer(text.substr(0, newline)).value_or(0));
  refusal_ = text.substr(newline + 1);
}

std::string LaunchedJob::how_it_ended() const {
  constexpr std::size_t kLongest = 300;
  std::string said;
  for (const std::string_view word : split(first_errors_, " \t\r\n")) {
    if (!word.starts_with("-----") && said.size() < kLongest) said += ' ' + printable(word);
  }
  const std::string ending = wait_status_ ? describe_wait_status(*wait_status_) : "did not go on";
  return fmt::format("the launcher {}{}{}", ending, said.empty() || has_spoken_ ? "" : ":",
                     has_spoken_ ? "" : said);
}

}  // namespace culprit
