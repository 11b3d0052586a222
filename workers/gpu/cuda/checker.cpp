#include "workers/gpu/cuda/checker.h"

namespace culprit {

Checker::Checker(const Stream& stream, const CollectiveSpec& spec, int rank, int ranks)
    : stream_(stream),
      kernels_(stream.device().kernels()),
      rank_(rank),
      width_(width_of(spec.type)),
      pattern_(spec, rank, ranks),
      input_(stream.device(), {pattern_.input.size()}),
      output_(stream.device(), {pattern_.output.size()}),
      wrong_(stream.device(), {sizeof(std::uint64_t)}) {
  stream.store(input_.at(), pattern_.input);
  stream.store(output_.at(), pattern_.output);
  stream.set_bytes(wrong_.at(), 0, wrong_.size());
}

void Checker::write_input(CUdeviceptr input, std::uint64_t count) const {
  stream_.launch(kernels_.fill, input, count, width_, input_.at(), pattern_.phase_of(rank_, 0));
}

void Checker::spoil(CUdeviceptr output, std::uint64_t count) const {
  stream_.set_bytes(output, 0xFF, {count * width_});
}

void Checker::check(CUdeviceptr output, const BufferLayout::Piece& piece) const {
  stream_.launch(kernels_.count_wrong, output + piece.offset * width_, piece.count, width_,
                 output_.at(), pattern_.phase_of(piece.rank, piece.from), pattern_.tolerance,
                 wrong_.at());
}

std::uint64_t Checker::take_wrong() const {
  std::uint64_t wrong = 0;
  stream_.load(wrong_.at(), std::as_writable_bytes(std::span(&wrong, 1)));
  stream_.set_bytes(wrong_.at(), 0, wrong_.size());
  return wrong;
}

}  // namespace culprit
