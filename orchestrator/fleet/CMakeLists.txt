culprit_library(fleet culprit_report)
