#include "core/fork.h"

#include <pthread.h>

namespace opdock {
namespace {

// Every holder of a ForkSafeMutex shares it, and a fork takes it alone. It prefers readers, so a fork that waits for
// a reload holds up nobody else.
pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_INITIALIZER;
thread_local int mutexes_held = 0;
std::atomic<uint32_t> forks = 0;

// A plugin's own code may fork while the host holds a mutex for it, and cannot wait for itself.
void before_fork() {
  if (mutexes_held == 0) pthread_rwlock_wrlock(&fork_gate);
}

void after_fork_in_parent() {
  if (mutexes_held == 0) pthread_rwlock_unlock(&fork_gate);
}

void after_fork_in_child() {
  ++forks;
  if (mutexes_held == 0)
    pthread_rwlock_init(&fork_gate, nullptr);  // The lock knows its writer by a number that has changed.
}

// Before the static objects of an application, which may be hosts.
__attribute__((constructor(101))) void watch_for_forks() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

}  // namespace

uint32_t fork_depth() { return forks.load(std::memory_order_relaxed); }

void ForkSafeMutex::lock() {
  if (mutexes_held++ == 0) pthread_rwlock_rdlock(&fork_gate);
  mutex_.lock();
}

void ForkSafeMutex::unlock() {
  mutex_.unlock();
  if (--mutexes_held == 0) pthread_rwlock_unlock(&fork_gate);
}

}  // namespace opdock
