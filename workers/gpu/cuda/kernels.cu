// The GPU kernels. scripts/make-ptx turns this into kernels.ptx, which the binary embeds.
// Every loop strides by the grid, so any grid gives the same result.

using Count = unsigned long long;

constexpr unsigned kPeriod = 4093;  // kPatternPeriod

static __device__ Count first_index() {
  return Count{blockIdx.x} * blockDim.x + threadIdx.x;
}

static __device__ Count stride() {
  return Count{gridDim.x} * blockDim.x;
}

// Elements are handled as unsigned numbers of their width, so one kernel serves every type.
static __device__ Count load(const void* data, Count index, unsigned width) {
  if (width == 4) return static_cast<const unsigned*>(data)[index];
  if (width == 1) return static_cast<const unsigned char*>(data)[index];
  if (width == 2) return static_cast<const unsigned short*>(data)[index];
  return static_cast<const Count*>(data)[index];
}

static __device__ void store(void* data, Count index, unsigned width, Count value) {
  if (width == 4) static_cast<unsigned*>(data)[index] = value;
  if (width == 1) static_cast<unsigned char*>(data)[index] = value;
  if (width == 2) static_cast<unsigned short*>(data)[index] = value;
  if (width == 8) static_cast<Count*>(data)[index] = value;
}

// Repeats the pattern over `data`, from its element `phase` on.
extern "C" __global__ void fill(void* data, Count count, unsigned width, const void* pattern,
                                unsigned phase) {
  for (Count i = first_index(); i < count; i += stride()) {
    store(data, i, width, load(pattern, (i + phase) % kPeriod, width));
  }
}

// Adds to `wrong` the number of elements that differ from what fill() would write.
extern "C" __global__ void count_wrong(const void* data, Count count, unsigned width,
                                       const void* pattern, unsigned phase, unsigned tolerance,
                                       Count* wrong) {
  Count found = 0;
  for (Count i = first_index(); i < count; i += stride()) {
    const Count seen = load(data, i, width);
    const Count expected = load(pattern, (i + phase) % kPeriod, width);
    if ((seen > expected ? seen - expected : expected - seen) > tolerance) ++found;
  }
  if (found > 0) atomicAdd(wrong, found);
}

// Eight independent chains keep the arithmetic units full: 16 operations a round. The caller passes
// a scale and a step of 1, which the compiler cannot know, so each chain counts the rounds.
extern "C" __global__ void multiply_add(unsigned rounds, float scale, float step, Count* wrong) {
  float a = 0, b = 1, c = 2, d = 3, e = 4, f = 5, g = 6, h = 7;
#pragma unroll 4
  for (unsigned round = 0; round < rounds; ++round) {
    a = a * scale + step, b = b * scale + step, c = c * scale + step, d = d * scale + step;
    e = e * scale + step, f = f * scale + step, g = g * scale + step, h = h * scale + step;
  }
  if (a + b + c + d + e + f + g + h != 8.0F * rounds + 28) atomicAdd(wrong, Count{1});
}

// `count` is in units of 16 bytes.
extern "C" __global__ void copy(uint4* target, const uint4* source, Count count) {
  for (Count i = first_index(); i < count; i += stride()) target[i] = source[i];
}
