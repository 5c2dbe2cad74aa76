// What the server calls a model: a pipeline, or a trained model in front of one.
#pragma once

#include <opdock/host.h>

#include "core/latest.h"
#include "serve/kserve.h"

namespace opdock {

/// Makes a session that has a request's limits, for a further pipeline that it needs.
using OpenSession = std::function<Session(const Pipeline&)>;

class Served {
 public:
  virtual ~Served() = default;

  virtual const Pipeline& pipeline() const = 0;
  virtual Signature signature() const = 0;
  virtual bool declares(const std::string& input) const = 0;
  /// It is given only declared inputs. `session` is one of pipeline(), and may own the results. Any threads may call
  /// it at once, each with its own.
  virtual InferenceResult infer(const InferenceRequest& request, Session& session, const OpenSession& open) const = 0;

  /// One of pipeline(). Sessions wait here between requests, so they go when a new model takes this one's place.
  Session borrow_session(size_t memory_limit) const;
  void give_back(Session session) const;

 private:
  mutable std::mutex lending_;
  mutable std::vector<Session> idle_sessions_;
};

struct ServedFile {
  std::shared_ptr<Latest<Served>> versions = std::make_shared<Latest<Served>>();
  std::shared_ptr<void> following{};
};

ServedFile served_pipeline(Host& host, const std::filesystem::path& file, Device device);
/// It takes raw tokens or columns, and gives what `opdock predict` does.
ServedFile served_model(Host& host, const std::filesystem::path& file, Device device);

}  // namespace opdock
