#pragma once

#include <array>

// The part of NVML's binary interface that is used here. No distribution's main archive has its
// header, and these layouts have not changed since the functions that take them were added.

namespace culprit::nvml {

struct DeviceRecord;
using Device = DeviceRecord*;

constexpr int kSuccess = 0;
constexpr int kInvalidArgument = 2;
constexpr int kNotSupported = 3;
constexpr int kInsufficientSize = 7;
constexpr int kNoDriver = 9;
constexpr int kGpuLost = 15;
constexpr int kVersionMismatch = 18;

constexpr unsigned kSmClock = 1;
constexpr unsigned kCoreSensor = 0;
constexpr unsigned kMostNvLinks = 18;
constexpr unsigned kUncorrected = 1;
constexpr unsigned kSinceDriverLoad = 0;

struct PciInfo {
  std::array<char, 16> short_bus_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> bus_id;
};

struct Utilization {
  unsigned gpu, memory;  // percent
};

struct FabricInfo {
  std::array<unsigned char, 16> cluster;
  int status;
  unsigned clique;
  unsigned char state;
};
constexpr unsigned char kNoFabric = 0;
constexpr unsigned char kFabricCompleted = 3;

}  // namespace culprit::nvml
