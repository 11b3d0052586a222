cmake_minimum_required(VERSION 3.22)
project(culprit VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Finds the slow node, NIC, link or rank behind a slow all-reduce")

include(GNUInstallDirs)
include(cmake/options.cmake)
include(cmake/dependencies.cmake)
include(cmake/gpu.cmake)
include(cmake/targets.cmake)

# Includes point one way: orchestrator -> workers -> perftest -> common.
add_subdirectory(common)
add_subdirectory(perftest)
add_subdirectory(workers)
add_subdirectory(orchestrator)

if(CULPRIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

add_subdirectory(packaging)
