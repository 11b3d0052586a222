#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>

#include "workers/gpu/cuda/device.h"

namespace culprit {

// How late a wait may notice that the work has ended, as a share of the time that it took.
constexpr double kPrecisely = 0.002;  // for work that the host's clock times
constexpr double kSoon = 0.1;

// A queue of work on one GPU. Nothing here blocks in the driver, where no deadline could end it.
class Stream {
 public:
  explicit Stream(const Device& device);

  const Device& device() const { return device_; }
  CUstream get() const { return stream_.get(); }

  void set_bytes(CUdeviceptr target, std::uint8_t value, Bytes size) const;
  // These two wait for the copy. The stream must be idle.
  void store(CUdeviceptr target, std::span<const std::byte> data) const;
  void load(CUdeviceptr source, std::span<std::byte> data) const;

  // On a grid that fills the GPU. The arguments' types must be the kernel's, to the byte.
  template <typename... Arguments>
  void launch(CUfunction kernel, Arguments... arguments) const {
    std::array<void*, sizeof...(Arguments)> pointers{&arguments...};
    launch_with(kernel, pointers.data());
  }
  std::uint64_t threads() const;  // of that grid

  // The GPU's own clock times the work between these two. elapsed() is due after a wait().
  void start_timer() const;
  void stop_timer() const;
  Seconds elapsed() const;

  // `watch` is called between polls, and may throw.
  void wait(Deadline deadline, double lateness = kSoon,
            const std::function<void()>& watch = {}) const;

 private:
  template <typename Object>
  using Handle = std::unique_ptr<Object, CUresult (*)(Object*)>;

  void launch_with(CUfunction kernel, void** arguments) const;

  const Device& device_;
  unsigned blocks_;
  Handle<CUstream_st> stream_;
  Handle<CUevent_st> started_;
  Handle<CUevent_st> stopped_;
};

}  // namespace culprit
