#pragma once

namespace tessera::libgc {

/// With the lock. Has the calling thread unregistered when it ends, if it is still registered then.
void unregister_at_thread_exit();

}  // namespace tessera::libgc
