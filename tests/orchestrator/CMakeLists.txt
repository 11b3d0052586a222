culprit_add_folders()
