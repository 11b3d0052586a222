culprit_library(simulator culprit_common)
# As for the search: the property tests spend their time here.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Release")
  target_compile_options(culprit_simulator PRIVATE -O1)
endif()
