culprit_library(agent culprit_probe culprit_inspect MPI::MPI_C)
