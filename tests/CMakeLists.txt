find_package(GTest CONFIG REQUIRED)
culprit_add_folders()
