find_package(GTest CONFIG REQUIRED)
add_custom_target(unit_tests)
culprit_add_folders()
