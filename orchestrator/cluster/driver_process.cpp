#include "orchestrator/cluster/driver_process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "common/errors.h"
#include "common/text.h"

namespace culprit {
namespace {

// Six times what 16,384 nodes with 8 rails need.
constexpr Bytes kLongestDriverLine = Bytes::mib(64);
// End of input asks a driver to stop. It gets this long to tidy up.
constexpr Seconds kDriverExitGrace{2};

std::pair<UniqueFd, UniqueFd> driver_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw CannotRun(fmt::format("cannot start the driver: {}", std::strerror(errno)));
  }
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

}  // namespace

DriverProcess::DriverProcess(const std::string& command, std::function<void()> while_waiting)
    : while_waiting_(std::move(while_waiting)) {
  auto [its_input, our_input] = driver_pipe();
  auto [our_output, its_output] = driver_pipe();
  pid_ = ::fork();
  if (pid_ < 0) throw CannotRun(fmt::format("cannot start the driver: {}", std::strerror(errno)));
  if (pid_ == 0) {
    ::setpgid(0, 0);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    std::signal(SIGPIPE, SIG_DFL);
    ::dup2(its_input.get(), STDIN_FILENO);
    ::dup2(its_output.get(), STDOUT_FILENO);
    ::execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
    ::_exit(127);
  }
  ::setpgid(pid_, pid_);
  // A driver that has exited must show as a failed write, and not end this process.
  std::signal(SIGPIPE, SIG_IGN);
  input_ = std::move(our_input);
  output_ = std::move(our_output);
  ::fcntl(input_.get(), F_SETFL, O_NONBLOCK);
}

DriverProcess::~DriverProcess() {
  input_.reset();
  output_.reset();
  ending(kDriverExitGrace);
  ::kill(-pid_, SIGKILL);
  ending(kDriverExitGrace);
  ::waitpid(pid_, nullptr, WNOHANG);
}

std::optional<std::string> DriverProcess::ending(Seconds wait) const {
  for (const Deadline deadline = deadline_in(wait); Clock::now() < deadline;) {
    siginfo_t info{};
    if (::waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return "ended";
    if (info.si_pid != 0) {
      return info.si_code == CLD_EXITED ? fmt::format("exited with status {}", info.si_status)
                                        : fmt::format("was killed by signal {}", info.si_status);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return {};
}

void DriverProcess::send_some(std::string_view& request) {
  const ssize_t sent = ::write(input_.get(), request.data(), request.size());
  if (sent >= 0) {
    request.remove_prefix(sent);
  } else if (errno == EPIPE) {
    request = {};  // its output tells why
  }
}

void DriverProcess::receive_some() {
  std::array<char, 65536> block{};
  const ssize_t got = ::read(output_.get(), block.data(), block.size());
  if (got > 0) received_.append(block.data(), got);
  if (received_.size() > kLongestDriverLine.count) {
    throw CutShort(fmt::format("the driver sent a line over the limit of {}: {}",
                               format_size(kLongestDriverLine), quote(received_)));
  }
  if (got != 0) return;
  if (trim(received_).empty()) {
    throw CutShort(fmt::format("the driver {} before it answered",
                               ending(kDriverExitGrace).value_or("closed its output")));
  }
  received_ += '\n';
}

std::optional<std::string> DriverProcess::take_line() {
  if (searched_ == 0) received_.erase(0, received_.find_first_not_of(" \t\r\n"));
  const auto end = received_.find('\n', searched_);
  searched_ = end == std::string::npos ? received_.size() : 0;
  if (end == std::string::npos) return {};
  std::string line = std::exchange(received_, received_.substr(end + 1));
  line.resize(end);
  return line;
}

std::optional<std::string> DriverProcess::exchange(std::string_view request, Deadline deadline) {
  constexpr int kPollMilliseconds = 50;
  while (true) {
    if (auto line = take_line()) return line;
    if (while_waiting_) while_waiting_();
    if (Clock::now() >= deadline) return {};
    std::array waits{pollfd{output_.get(), POLLIN, 0},
                     pollfd{request.empty() ? -1 : input_.get(), POLLOUT, 0}};
    if (::poll(waits.data(), waits.size(), kPollMilliseconds) <= 0) continue;
    if (waits[1].revents != 0) send_some(request);
    if (waits[0].revents != 0) receive_some();
  }
}

}  // namespace culprit
