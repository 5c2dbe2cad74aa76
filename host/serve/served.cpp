#include "serve/served.h"

namespace opdock {

Session Served::borrow_session(size_t memory_limit) const {
  const std::lock_guard lock(lending_);
  if (idle_sessions_.empty()) idle_sessions_.emplace_back(pipeline()).limit_memory(memory_limit);
  Session session = std::move(idle_sessions_.back());
  idle_sessions_.pop_back();
  return session;
}

void Served::give_back(Session session) const {
  session.set_inputs({});
  const std::lock_guard lock(lending_);
  idle_sessions_.push_back(std::move(session));
}

}  // namespace opdock
