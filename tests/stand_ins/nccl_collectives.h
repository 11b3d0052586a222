#pragma once

#include "tests/stand_ins/nccl_ring.h"

namespace stand_in {

using Buffer = std::vector<std::byte>;

struct Reducer {
  ncclDataType_t type = ncclFloat32;
  ncclRedOp_t op = ncclSum;
  int ranks = 1;

  std::size_t width() const;
  void before(std::span<std::byte> input) const;  // NCCL scales floats first, to average them
  void add(std::byte* sums, const std::byte* more, std::size_t bytes) const;
  void after(std::span<std::byte> sums) const;  // and divides integers last
};

// A pipelined ring with an equal share on each channel, so its traffic is the real one's.
Buffer all_reduce(SocketRing& ring, const std::string& call, int rank, Buffer input,
                  const Reducer& arithmetic);

// Every rank's buffer, by rank. The other collectives are made of this, and so are not to be timed.
std::vector<Buffer> all_gather(SocketRing& ring, const std::string& call, int rank, int ranks,
                               const Buffer& own);

}  // namespace stand_in
