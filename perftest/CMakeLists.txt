culprit_library(perftest culprit_common)
target_include_directories(culprit_perftest SYSTEM PUBLIC ${VERBS_INCLUDE_DIR})
# These loops set the speed that is measured, so they are optimised in every preset.
target_compile_options(culprit_perftest PRIVATE -O2 -fopenmp-simd)
