# The same code runs under libFuzzer (scripts/fuzz), and as a unit test on the inputs that are kept.
add_library(parsers_under_test STATIC parsers.cpp)
target_link_libraries(parsers_under_test PUBLIC culprit_cli)

if(CULPRIT_FUZZ)
  add_executable(fuzz_parsers parsers.cpp)
  target_link_libraries(fuzz_parsers PRIVATE culprit_cli -fsanitize=fuzzer)
endif()
add_subdirectory(replay)
