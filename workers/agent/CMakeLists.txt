culprit_library(agent culprit_common MPI::MPI_C)
