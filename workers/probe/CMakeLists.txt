culprit_library(probe culprit_host)
