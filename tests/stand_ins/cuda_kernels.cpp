// Runs the product's own kernels, compiled for the host, as a grid of one thread.

#include <array>
#include <cstring>
#include <string_view>

#include "tests/stand_ins/gpu.h"

struct CUmod_st {
  std::string_view ptx;
};

struct CUfunc_st {
  std::string_view name;
  stand_in::Work (*bind)(void** arguments, int gpu);  // empty for an argument out of bounds
};

namespace stand_in {
namespace kernels {

// NOLINTBEGIN: CUDA's names, and its source
struct uint4 {
  unsigned x, y, z, w;
};
constexpr uint4 blockIdx{0}, threadIdx{0}, blockDim{1}, gridDim{1};
void atomicAdd(unsigned long long* sum, unsigned long long value) {
  *sum += value;
}
#define __device__
#define __global__ __attribute__((visibility("hidden")))
#include "workers/gpu/cuda/kernels.cu"
// NOLINTEND

}  // namespace kernels

namespace {

using kernels::Count;

constexpr double kMemoryBytesPerSecond = 4e8;
constexpr double kSecondsForARound = 2e-7;

template <typename Value>
Value argument(void** arguments, int index) {
  return *static_cast<Value*>(arguments[index]);
}

template <typename Element = std::byte>
Element* buffer(void** arguments, int index, std::size_t bytes) {
  return reinterpret_cast<Element*>(host_view(argument<CUdeviceptr>(arguments, index), bytes));
}

Work bind_fill(void** arguments, int /*gpu*/) {
  const auto count = argument<Count>(arguments, 1);
  const auto width = argument<unsigned>(arguments, 2);
  const auto phase = argument<unsigned>(arguments, 4);
  std::byte* data = buffer(arguments, 0, count * width);
  const std::byte* pattern = buffer(arguments, 3, std::size_t{kernels::kPeriod} * width);
  if (data == nullptr || pattern == nullptr) return {};
  return [=] {
    kernels::fill(data, count, width, pattern, phase);
    return 0.0;
  };
}

Work bind_count_wrong(void** arguments, int /*gpu*/) {
  const auto count = argument<Count>(arguments, 1);
  const auto width = argument<unsigned>(arguments, 2);
  const auto phase = argument<unsigned>(arguments, 4);
  const auto tolerance = argument<unsigned>(arguments, 5);
  const std::byte* data = buffer(arguments, 0, count * width);
  const std::byte* pattern = buffer(arguments, 3, std::size_t{kernels::kPeriod} * width);
  auto* wrong = buffer<Count>(arguments, 6, sizeof(Count));
  if (data == nullptr || pattern == nullptr || wrong == nullptr) return {};
  return [=] {
    kernels::count_wrong(data, count, width, pattern, phase, tolerance, wrong);
    return 0.0;
  };
}

Work bind_multiply_add(void** arguments, int gpu) {
  const auto rounds = argument<unsigned>(arguments, 0);
  const auto scale = argument<float>(arguments, 1);
  const auto step = argument<float>(arguments, 2);
  auto* wrong = buffer<Count>(arguments, 3, sizeof(Count));
  if (wrong == nullptr) return {};
  return [=] {
    kernels::multiply_add(rounds, scale, step, wrong);
    return rounds * kSecondsForARound / planted("speed", gpu, 1);
  };
}

Work bind_copy(void** arguments, int gpu) {
  const auto count = argument<Count>(arguments, 2);
  const std::size_t bytes = count * sizeof(kernels::uint4);
  auto* target = buffer<kernels::uint4>(arguments, 0, bytes);
  const auto* source = buffer<kernels::uint4>(arguments, 1, bytes);
  if (target == nullptr || source == nullptr) return {};
  return [=] {
    kernels::copy(target, source, count);
    if (planted("bad_memory", gpu) != 0) target[count / 2].y ^= 1U;
    return 2 * bytes / kMemoryBytesPerSecond / planted("speed", gpu, 1);
  };
}

CUmod_st the_module;
std::array<CUfunc_st, 4> functions{{{"fill", bind_fill},
                                    {"count_wrong", bind_count_wrong},
                                    {"multiply_add", bind_multiply_add},
                                    {"copy", bind_copy}}};

}  // namespace
}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h has another style
CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  if (current_gpu() < 0) return CUDA_ERROR_INVALID_CONTEXT;
  the_module.ptx = static_cast<const char*>(image);
  *module = &the_module;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* kernel, CUmodule module, const char* name) {
  const bool in_ptx =
      module->ptx.find(std::string(".entry ") + name + "(") != std::string_view::npos;
  for (CUfunc_st& function : functions) {
    *kernel = &function;
    if (in_ptx && function.name == name) return CUDA_SUCCESS;
  }
  return CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
                        unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/,
                        CUstream stream, void** arguments, void** /*extra*/) {
  if (blocks == 0 || threads == 0 || threads > 1024) return CUDA_ERROR_INVALID_VALUE;
  Work work = kernel->bind(arguments, current_gpu());
  return work ? enqueue(stream, std::move(work)) : CUDA_ERROR_ILLEGAL_ADDRESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
