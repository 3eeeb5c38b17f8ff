// The lock on the tables that every call consults. It is held for a look-up, and never across a call into CUDA.
#pragma once

#include <pthread.h>

#include <mutex>

namespace preload {

inline std::mutex process_lock;

// A child of fork() has only the forking thread, so no other may hold the lock at that moment.
[[gnu::constructor]] static void hold_lock_across_forks() {
  const auto unlock = [] { process_lock.unlock(); };
  pthread_atfork([] { process_lock.lock(); }, unlock, unlock);
}

}  // namespace preload
