#pragma once

#include <stdexcept>
#include <string>

#include "common/trial.h"

namespace culprit {

// Thrown by any step of a measurement. The probe reports it as a Result.
class MeasurementFailure : public std::runtime_error {
 public:
  MeasurementFailure(Status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

}  // namespace culprit
