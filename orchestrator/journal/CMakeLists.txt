culprit_library(journal culprit_common)
target_compile_definitions(culprit_journal PRIVATE CULPRIT_RELEASE="${PROJECT_VERSION}")
# A large run records 250,000 trials.
target_compile_options(culprit_journal PRIVATE -O2)
