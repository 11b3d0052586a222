culprit_library(run culprit_job culprit_report)
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/orchestrator/search/CMakeLists.txt)
  add_library(culprit_search INTERFACE)
endif()
