#include "tests/stand_ins/nccl_collectives.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace stand_in {
namespace {

// A float of 16 bits that is never negative.
template <int kFractionBits, int kBias>
struct ShortFloat {
  explicit ShortFloat(double value) {
    const int exponent = std::max(value > 0 ? std::ilogb(value) : -kBias, 1 - kBias);
    const double steps = std::nearbyint(std::ldexp(value, kFractionBits - exponent));
    bits = static_cast<std::uint16_t>(
        std::min(std::ldexp(exponent + kBias - 1, kFractionBits) + steps, 32767.0));
  }
  operator double() const {
    const int exponent = std::max(bits >> kFractionBits, 1);
    return std::ldexp(bits - ((exponent - 1) << kFractionBits), exponent - kBias - kFractionBits);
  }
  std::uint16_t bits;
};

// Calls `act` with a null pointer to the type. Sums wrap, so signs matter only to max and min, and
// the tests' values are not negative.
template <typename Act>
void with_type(ncclDataType_t type, Act act) {
  switch (static_cast<int>(type)) {
    case ncclInt8:
    case ncclUint8: return act(static_cast<std::uint8_t*>(nullptr));
    case ncclInt32:
    case ncclUint32: return act(static_cast<std::uint32_t*>(nullptr));
    case ncclInt64:
    case ncclUint64: return act(static_cast<std::uint64_t*>(nullptr));
    case ncclFloat16: return act(static_cast<ShortFloat<10, 15>*>(nullptr));
    case ncclFloat32: return act(static_cast<float*>(nullptr));
    case ncclFloat64: return act(static_cast<double*>(nullptr));
    case ncclFloat64 + 1: return act(static_cast<ShortFloat<7, 127>*>(nullptr));
    default: throw NcclFailure(ncclInvalidArgument, "invalid type");
  }
}

std::size_t round_up(std::size_t bytes, std::size_t parts) {
  constexpr std::size_t kAlignment = 8;
  return (bytes + parts * kAlignment - 1) / (parts * kAlignment) * kAlignment;
}

}  // namespace

std::size_t Reducer::width() const {
  std::size_t bytes = 0;
  with_type(type, [&]<typename T>(T*) { bytes = sizeof(T); });
  return bytes;
}

void Reducer::before(std::span<std::byte> input) const {
  if (op != ncclAvg || type < ncclFloat16) return;
  with_type(type, [&]<typename T>(T*) {
    const auto scale = static_cast<T>(1.0 / ranks);
    for (T& value : std::span(reinterpret_cast<T*>(input.data()), input.size() / sizeof(T))) {
      value = static_cast<T>(value * scale);
    }
  });
}

void Reducer::add(std::byte* sums, const std::byte* more, std::size_t bytes) const {
  with_type(type, [&]<typename T>(T*) {
    auto* a = reinterpret_cast<T*>(sums);
    const auto* b = reinterpret_cast<const T*>(more);
    for (std::size_t i = 0; i < bytes / sizeof(T); ++i) {
      switch (op) {
        case ncclProd: a[i] = static_cast<T>(a[i] * b[i]); break;
        case ncclMax: a[i] = a[i] < b[i] ? b[i] : a[i]; break;
        case ncclMin: a[i] = b[i] < a[i] ? b[i] : a[i]; break;
        default: a[i] = static_cast<T>(a[i] + b[i]);
      }
    }
  });
}

void Reducer::after(std::span<std::byte> sums) const {
  if (op != ncclAvg || type >= ncclFloat16) return;
  with_type(type, [&]<typename T>(T*) {
    for (T& value : std::span(reinterpret_cast<T*>(sums.data()), sums.size() / sizeof(T))) {
      value = static_cast<T>(value / ranks);
    }
  });
}

Buffer all_reduce(SocketRing& ring, const std::string& call, int rank, Buffer input,
                  const Reducer& arithmetic) {
  const std::size_t ranks = arithmetic.ranks;
  const std::size_t bytes = input.size();
  const std::size_t chunk = round_up(bytes, ranks * ring.channels());
  const std::size_t steps = 2 * (ranks - 1);
  arithmetic.before(input);
  input.resize(chunk * ranks * ring.channels());

  // What arrives in a step is added to, or replaces, one chunk, which the next step sends on.
  std::vector<Flow> flows(ring.channels());
  for (std::size_t channel = 0; channel < flows.size(); ++channel) {
    std::byte* share = input.data() + channel * chunk * ranks;
    const auto relay = [=, &arithmetic](Flow& flow, std::size_t from, std::size_t to) {
      while (from < to) {
        const std::size_t step = from / chunk;
        const std::size_t length = std::min(to, (step + 1) * chunk) - from;
        std::byte* own = share + (rank + 2 * ranks - 1 - step) % ranks * chunk + from % chunk;
        if (step + 1 < ranks) {
          arithmetic.add(own, &flow.in[from], length);
        } else {
          std::memcpy(own, &flow.in[from], length);
        }
        if (step + 1 < steps) std::memcpy(&flow.out[from + chunk], own, length);
        from += length;
      }
    };
    flows[channel] = {Buffer(steps * chunk), Buffer(steps * chunk), steps > 0 ? chunk : 0, relay};
    std::copy_n(share + rank * chunk, flows[channel].ready, flows[channel].out.begin());
  }
  ring.run(call, flows);
  input.resize(bytes);
  arithmetic.after(input);
  return input;
}

std::vector<Buffer> all_gather(SocketRing& ring, const std::string& call, int rank, int ranks,
                               const Buffer& own) {
  const std::size_t chunk = round_up(own.size(), 1);
  const auto pass_on = [chunk](Flow& flow, std::size_t from, std::size_t to) {
    for (; from < to && from + chunk < flow.out.size(); ++from)
      flow.out[from + chunk] = flow.in[from];
  };
  Flow flow{Buffer((ranks - 1) * chunk), Buffer((ranks - 1) * chunk), ranks > 1 ? chunk : 0,
            pass_on};
  if (ranks > 1) std::ranges::copy(own, flow.out.begin());
  ring.run(call, {&flow, 1});
  std::vector<Buffer> all(ranks, own);
  for (int step = 0; step + 1 < ranks; ++step) {
    std::copy_n(flow.in.data() + step * chunk, own.size(),
                all[(rank + ranks - 1 - step) % ranks].begin());
  }
  return all;
}

}  // namespace stand_in
