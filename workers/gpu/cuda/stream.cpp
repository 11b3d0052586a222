#include "workers/gpu/cuda/stream.h"

#include <algorithm>
#include <thread>

#include "perftest/failure.h"

namespace culprit {
namespace {

// Together they make 2,048 threads for each multiprocessor, the most that one can hold.
constexpr unsigned kThreadsInBlock = 256;
constexpr unsigned kBlocksOnMultiprocessor = 8;

constexpr Seconds kLongestCopy{30};

}  // namespace

Stream::Stream(const Device& device)
    : device_(device),
      blocks_(kBlocksOnMultiprocessor *
              std::max(device.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), 1)),
      stream_(nullptr, device.use().destroy_stream),
      started_(nullptr, device.use().destroy_event),
      stopped_(nullptr, device.use().destroy_event) {
  const Cuda& cuda = device.use();
  CUstream stream = nullptr;
  cuda.check(cuda.create_stream(&stream, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
  stream_.reset(stream);
  for (Handle<CUevent_st>* handle : {&started_, &stopped_}) {
    CUevent event = nullptr;
    cuda.check(cuda.create_event(&event, CU_EVENT_DEFAULT), "cuEventCreate");
    handle->reset(event);
  }
}

void Stream::set_bytes(CUdeviceptr target, std::uint8_t value, Bytes size) const {
  const Cuda& cuda = device_.use();
  if (size.count > 0)
    cuda.check(cuda.set_bytes(target, value, size.count, get()), "cuMemsetD8Async");
}

void Stream::store(CUdeviceptr target, std::span<const std::byte> data) const {
  const Cuda& cuda = device_.use();
  cuda.check(cuda.copy_from_host(target, data.data(), data.size(), get()), "cuMemcpyHtoDAsync");
  wait(deadline_in(kLongestCopy));
}

void Stream::load(CUdeviceptr source, std::span<std::byte> data) const {
  const Cuda& cuda = device_.use();
  cuda.check(cuda.copy_to_host(data.data(), source, data.size(), get()), "cuMemcpyDtoHAsync");
  wait(deadline_in(kLongestCopy));
}

void Stream::launch_with(CUfunction kernel, void** arguments) const {
  const Cuda& cuda = device_.use();
  cuda.check(
      cuda.launch(kernel, blocks_, 1, 1, kThreadsInBlock, 1, 1, 0, get(), arguments, nullptr),
      "cuLaunchKernel");
}

std::uint64_t Stream::threads() const {
  return std::uint64_t{blocks_} * kThreadsInBlock;
}

void Stream::start_timer() const {
  const Cuda& cuda = device_.use();
  cuda.check(cuda.record_event(started_.get(), get()), "cuEventRecord");
}

void Stream::stop_timer() const {
  const Cuda& cuda = device_.use();
  cuda.check(cuda.record_event(stopped_.get(), get()), "cuEventRecord");
}

Seconds Stream::elapsed() const {
  constexpr Seconds kResolution = std::chrono::nanoseconds(500);
  const Cuda& cuda = device_.use();
  float milliseconds = 0;
  cuda.check(cuda.elapsed_time(&milliseconds, started_.get(), stopped_.get()),
             "cuEventElapsedTime");
  return std::max(Seconds(milliseconds / 1e3), kResolution);
}

void Stream::wait(Deadline deadline, double lateness, const std::function<void()>& watch) const {
  constexpr Seconds kShortestSleep = std::chrono::microseconds(60);
  constexpr Seconds kLongestSleep = std::chrono::milliseconds(5);
  const Cuda& cuda = device_.use();
  const auto start = Clock::now();
  for (CUresult state{}; (state = cuda.query_stream(get())) != CUDA_SUCCESS;) {
    if (state != CUDA_ERROR_NOT_READY)
      cuda.check(state, "work on GPU " + device_.gpu().gpu.pci_address);
    if (watch) watch();
    const auto now = Clock::now();
    if (now >= deadline) {
      fail(Status::timeout, "work on GPU {} did not end in time. {}", device_.gpu().gpu.pci_address,
           watch ? "A rank, a NIC or a link of this collective has stalled."
                 : "Look for Xid lines in `dmesg`.");
    }
    const Seconds nap = Seconds(now - start) * lateness;
    if (nap < kShortestSleep) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min(nap, kLongestSleep));
    }
  }
}

}  // namespace culprit
