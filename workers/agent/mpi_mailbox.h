#pragma once

#include <memory>

#include "workers/agent/mailbox.h"

namespace culprit {

// Calls MPI_Init, and MPI_Finalize when destroyed. Either can hang, so each needs a Watchdog.
std::unique_ptr<Mailbox> open_mpi_mailbox();

}  // namespace culprit
