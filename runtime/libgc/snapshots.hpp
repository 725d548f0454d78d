// Heap snapshots, of programs that cannot be changed to ask for one.
#pragma once

namespace tessera::libgc {

/// At the start: installs the handler that TESSERA_SNAPSHOT_SIGNAL asks for.
void await_snapshot_signal();

// Without the lock. Each does nothing unless it has been asked for.
void write_requested_snapshot();
void write_snapshot_at_exit();
void write_snapshot_on_out_of_memory();

}  // namespace tessera::libgc
