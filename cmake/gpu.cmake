# The GPU path needs two headers and no library: CUDA and NCCL load at run time.
if(DEFINED ENV{CULPRIT_GPU})
  set(CULPRIT_GPU $ENV{CULPRIT_GPU})
endif()
set(CULPRIT_GPU AUTO CACHE STRING "Build the GPU path: AUTO (if its headers are found), ON or OFF")

set(gpu_roots ENV CUDA_HOME ENV CUDA_PATH ENV NCCL_HOME)
set(gpu_fallbacks /usr/local/cuda ${PROJECT_SOURCE_DIR}/build/gpu-headers)
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${gpu_roots} PATHS ${gpu_fallbacks} PATH_SUFFIXES include)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${gpu_roots} PATHS ${gpu_fallbacks} PATH_SUFFIXES include)

if(CULPRIT_GPU AND CUDA_INCLUDE_DIR AND NCCL_INCLUDE_DIR)
  set(CULPRIT_HAS_GPU_PATH ON)
  # nccl.h includes CUDA's whole runtime API for one typedef. These stand in front of it, so that
  # the rest of the toolkit is neither needed nor parsed.
  set(front ${PROJECT_BINARY_DIR}/cuda-runtime-front)
  file(CONFIGURE OUTPUT ${front}/cuda_runtime.h
       CONTENT "#include <cuda.h>\n#include <limits.h>\ntypedef CUstream cudaStream_t;\n")
  foreach(header cuda_fp16.h cuda_bf16.h cuda_fp8.h)
    file(CONFIGURE OUTPUT ${front}/${header} CONTENT "\n")
  endforeach()
  add_library(gpu_headers INTERFACE)
  target_include_directories(gpu_headers SYSTEM INTERFACE
    ${front} ${NCCL_INCLUDE_DIR} ${CUDA_INCLUDE_DIR})
elseif(CULPRIT_GPU STREQUAL "ON" OR "$ENV{CI}" STREQUAL "true")
  message(FATAL_ERROR "The GPU path is required, and needs cuda.h (${CUDA_INCLUDE_DIR}) and nccl.h "
                      "(${NCCL_INCLUDE_DIR}). Set CUDA_HOME, or run scripts/fetch-gpu-headers.")
elseif(CULPRIT_GPU)
  message(WARNING "Building without the GPU path: cuda.h or nccl.h was not found. "
                  "Set CUDA_HOME, or run scripts/fetch-gpu-headers.")
endif()
