culprit_library(bench culprit_host)
