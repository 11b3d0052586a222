#pragma once

#include <stdexcept>

namespace culprit {

enum class ExitStatus { ok = 0, degraded = 1, bad_input = 2, inconclusive = 3, cannot_run = 4 };

// An error that ends a command. Its text is written for the user, and names the cause.
class Error : public std::runtime_error {
 public:
  Error(ExitStatus status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  ExitStatus status() const { return status_; }

 private:
  ExitStatus status_;
};

// A flag, file or value that the user must correct.
struct BadInput : Error {
  explicit BadInput(const std::string& message) : Error(ExitStatus::bad_input, message) {}
};

// The machine lacks something: a library, a device, a login.
struct CannotRun : Error {
  explicit CannotRun(const std::string& message) : Error(ExitStatus::cannot_run, message) {}
};

// Measuring cannot go on. What was measured so far still gives a partial report.
struct CutShort : Error {
  explicit CutShort(const std::string& message) : Error(ExitStatus::inconclusive, message) {}
};

}  // namespace culprit
