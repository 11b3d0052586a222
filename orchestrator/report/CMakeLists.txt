culprit_library(report culprit_journal $<TARGET_NAME_IF_EXISTS:culprit_search>)
