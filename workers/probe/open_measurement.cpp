#include "workers/probe/open_measurement.h"

#include "workers/host/measurements.h"

namespace culprit {

struct ProbeContext::Resources {
  RdmaDevices rdma;
};

ProbeContext::ProbeContext() : resources_(std::make_unique<Resources>()) {}
ProbeContext::~ProbeContext() = default;

std::unique_ptr<Measurement> open_measurement(const Task& task, const ProbeSettings& settings,
                                              ProbeContext& context) {
  RdmaDevices& rdma = context.resources_->rdma;
  if (task.gpu || task.memory == Memory::gpu) {
    throw MeasurementFailure(Status::unsupported, "this build of culprit has no GPU path");
  }
  if (task.role == Role::host_ring) return open_host_ring(task, settings, rdma);
  return open_write(task, settings, rdma, allocate_host_buffer);
}

}  // namespace culprit
