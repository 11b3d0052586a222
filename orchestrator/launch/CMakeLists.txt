culprit_library(launch culprit_run)
