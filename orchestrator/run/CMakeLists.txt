culprit_library(run culprit_job culprit_report)
