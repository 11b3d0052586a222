culprit_library(probe culprit_gpu culprit_host)
