#!/usr/bin/env bash
# The GPU path against NVIDIA's real files: NCCL, the toolkit's stub of the driver, and ptxas.
source "$(dirname "$0")/lib.sh"
need_gpu_path
TOOLKIT=${CUDA_HOME:-/usr/local/cuda}
KERNELS=$ROOT/workers/gpu/cuda/kernels

need_toolkit() { [[ -e $TOOLKIT/$1 ]] || skip "the CUDA toolkit's $1 is missing"; }

test_the_binary_links_no_vendor_library() {
  ldd "$CULPRIT" >libraries
  ! grep -E 'libcuda|libnccl|libnvidia|libibverbs' libraries
}

test_without_a_gpu_it_says_what_is_missing() {
  [[ ! -e /dev/nvidiactl ]] || return 0
  LD_LIBRARY_PATH='' expect_status 4 timeout 10 culprit run --backend nccl --out out
  expect_text stderr libcuda.so.1
}

# The message comes from cuInit, which is called only once every symbol has been found.
test_the_drivers_stub_has_every_symbol() {
  need_toolkit lib64/stubs/libcuda.so
  ln -s "$TOOLKIT/lib64/stubs/libcuda.so" libcuda.so.1
  LD_LIBRARY_PATH=$PWD expect_status 4 culprit run --backend nccl --out out
  expect_text stderr "is the toolkit's stub"
}

# The real NCCL loads beside the stand-in driver, and gets as far as asking CUDA's runtime for a GPU.
test_the_real_nccl_has_every_symbol_and_its_version_is_read() {
  need_toolkit lib64/libnccl.so.2
  local version
  version=$(awk '$2 ~ /^NCCL_(MAJOR|MINOR|PATCH)$/ { print $3 }' "$TOOLKIT/include/nccl.h" | paste -sd.)
  ln -s "$BUILD"/stand_ins/lib{cuda,nvidia-ml}.so.1 "$TOOLKIT/lib64/libnccl.so.2" .
  LD_LIBRARY_PATH=$PWD STAND_IN_GPUS=1 culprit run --backend nccl --out out >stdout 2>stderr || (($? != 4))
  expect_json out/report.json '.skipped == []'
  LD_LIBRARY_PATH=$PWD STAND_IN_GPUS=1 culprit check --format json >stdout
  expect_json stdout ".facts.nccl_version == \"$version\""
}

test_the_ptx_is_that_of_the_kernels_and_assembles() {
  expect_text "$KERNELS.ptx" "$(sha256sum <"$KERNELS.cu" | cut -d' ' -f1)"
  need_toolkit bin/ptxas
  for architecture in sm_80 sm_90 sm_100; do
    "$TOOLKIT/bin/ptxas" --warning-as-error -arch $architecture -o kernels.cubin "$KERNELS.ptx"
  done
}

run_tests "$@"
