culprit_library(host culprit_perftest)
# These loops set the speed that is measured, so they are optimised in every preset.
target_compile_options(culprit_host PRIVATE -O2 -fopenmp-simd)
