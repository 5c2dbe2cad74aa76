#include <opdock/formats.h>

#include <list>

#include "c_api/boundary.h"
#include "c_api/named_arguments.h"

namespace opdock::c_api {
namespace {

struct GpuFault {
  Device device;
  FaultRecord record;
};

/// What the handles to one version of an op share, so that a new handle starts warm.
struct Shared {
  Shared(const Op& op, std::shared_ptr<Executor> threads, std::optional<Op> differentiated = std::nullopt)
      : calls(op),
        title(op.title()),
        version(op.plugin_schema().version.text()),
        executor(std::move(threads)),
        forward(std::move(differentiated)) {}

  const Op& op() const { return calls.op(); }
  NamedArguments arguments(const opdock_arguments* given, bool with_outputs) const {
    return {op().schema(), forward ? &forward->schema() : nullptr, sized(given, "arguments"), with_outputs};
  }
  std::shared_ptr<const BoundCall> bind(const NamedArguments& given) {
    const std::lock_guard lock(mutex);
    return calls.bind(given.signature(), {.device = given.device(), .executor = executor});
  }

  ForkSafeMutex mutex;  // For the next three, and for each handle's faults.
  CallCache<> calls;
  std::list<GpuFault> idle_faults;
  std::shared_ptr<Shared> gradient;

  std::string title;
  std::string version;
  std::shared_ptr<Executor> executor;
  std::optional<Op> forward;
};

}  // namespace
}  // namespace opdock::c_api

using namespace opdock;
using namespace opdock::c_api;

struct opdock_live_op {
  opdock_live_op(Host& host, LiveOp followed)
      : live(std::move(followed)),
        executor(host.executor()),
        // Otherwise a handle that nobody pins would keep an old version loaded.
        following(host.subscribe([this](const Event& /*event*/) { present(); })) {}

  std::shared_ptr<Shared> present() {
    std::shared_ptr<Shared> outgoing;
    const std::lock_guard lock(mutex);
    const Op op = live.pin();
    if (!shared || shared->op() != op) outgoing = std::exchange(shared, std::make_shared<Shared>(op, executor));
    return shared;
  }

  LiveOp live;
  std::shared_ptr<Executor> executor;
  ForkSafeMutex mutex;
  std::shared_ptr<Shared> shared;
  std::shared_ptr<void> following;
};

struct opdock_pinned_op {
  explicit opdock_pinned_op(std::shared_ptr<Shared> version) : shared(std::move(version)) {}
  opdock_pinned_op(const opdock_pinned_op&) = delete;
  opdock_pinned_op& operator=(const opdock_pinned_op&) = delete;
  ~opdock_pinned_op() {
    if (faults.empty()) return;
    faults.remove_if([](const GpuFault& fault) { return fault.record.is_raised(); });
    const std::lock_guard lock(shared->mutex);
    shared->idle_faults.splice(shared->idle_faults.end(), faults);
  }

  // Making a record waits for the GPU, so handles pass them on.
  FaultRecord& fault_on(Device gpu) {
    const std::lock_guard lock(shared->mutex);
    if (const auto own = std::ranges::find(faults, gpu, &GpuFault::device); own != faults.end()) return own->record;
    const auto idle = std::ranges::find(shared->idle_faults, gpu, &GpuFault::device);
    if (idle == shared->idle_faults.end()) {
      faults.push_back({gpu, FaultRecord(shared->op(), gpu)});
    } else {
      faults.splice(faults.end(), shared->idle_faults, idle);
    }
    return faults.back().record;
  }

  std::shared_ptr<Shared> shared;
  std::list<GpuFault> faults;
};

namespace {

template <class Body>
opdock_status with_op(const opdock_pinned_op* op, opdock_error* error, const Body& body) {
  return guarded(error, [&] {
    Shared& shared = *required(op, "op")->shared;
    within(shared.title, [&] { body(shared); });
  });
}

}  // namespace

opdock_status opdock_live_op_create(opdock_host* host, const char* name, const char* version, opdock_live_op** op,
                                    opdock_error* error) {
  return guarded(error, [&] {
    required(op, "op");
    LiveOp live = required(host, "host")->host.live_op(required(name, "name"), version ? version : "");
    *op = new opdock_live_op(host->host, std::move(live));
  });
}

void opdock_live_op_destroy(opdock_live_op* op) { delete op; }

opdock_status opdock_live_op_pin(opdock_live_op* op, opdock_pinned_op** pinned, opdock_error* error) {
  return guarded(error, [&] {
    required(pinned, "pinned");
    *pinned = new opdock_pinned_op(required(op, "op")->present());
  });
}

void opdock_pinned_op_destroy(opdock_pinned_op* op) { delete op; }

opdock_status opdock_pinned_op_gradient(const opdock_pinned_op* op, opdock_pinned_op** gradient, opdock_error* error) {
  return with_op(op, error, [&](Shared& shared) {
    required(gradient, "gradient");
    const std::optional<Op> found = shared.op().gradient();
    if (!found) fail(ErrorKind::not_found, "it has no gradient op");
    const std::lock_guard lock(shared.mutex);
    if (!shared.gradient) shared.gradient = std::make_shared<Shared>(*found, shared.executor, shared.op());
    *gradient = new opdock_pinned_op(shared.gradient);
  });
}

const char* opdock_pinned_op_version(const opdock_pinned_op* op) { return op ? op->shared->version.c_str() : nullptr; }

opdock_status opdock_pinned_op_describe(const opdock_pinned_op* op, char** json, opdock_error* error) {
  return with_op(op, error,
                 [&](Shared& shared) { give_json(op_json(shared.op().schema(), shared.op().plugin_schema()), json); });
}

opdock_status opdock_pinned_op_infer(opdock_pinned_op* op, const opdock_arguments* arguments, const char* output,
                                     DLTensor* tensor, opdock_error* error) {
  return with_op(op, error, [&](Shared& shared) {
    const NamedArguments given = shared.arguments(arguments, /*with_outputs=*/false);
    const size_t port = output_position(shared.op().schema(), required(output, "output"));
    const std::optional<InferredOutput> inferred = infer_outputs(shared.op(), given.signature())[port];
    if (!inferred) fail("it gives no {} for these inputs", output);
    std::ranges::copy(inferred->type.shape, required(required(tensor, "tensor")->shape, "tensor->shape"));
    describe(*tensor, inferred->type, given.device());
  });
}

opdock_status opdock_pinned_op_workspace_size(opdock_pinned_op* op, const opdock_arguments* arguments, uint64_t* bytes,
                                              opdock_error* error) {
  return with_op(op, error, [&](Shared& shared) {
    required(bytes, "bytes");
    *bytes = shared.bind(shared.arguments(arguments, /*with_outputs=*/true))->workspace_size();
  });
}

opdock_status opdock_pinned_op_call(opdock_pinned_op* op, const opdock_arguments* arguments, opdock_error* error) {
  return with_op(op, error, [&](Shared& shared) {
    const NamedArguments given = shared.arguments(arguments, /*with_outputs=*/true);
    const std::shared_ptr<const BoundCall> call = shared.bind(given);
    given.require_fitting(*call);
    if (arguments->workspace && arguments->workspace_size < call->workspace_size())
      fail("it needs a workspace of {} bytes, but was given {}", call->workspace_size(), arguments->workspace_size);
    call->run({given.inputs(), given.outputs(), arguments->workspace, arguments->stream,
               given.device().is_cpu() ? nullptr : &op->fault_on(given.device())});
  });
}

opdock_status opdock_pinned_op_take_gpu_fault(opdock_pinned_op* op, opdock_error* error) {
  return with_op(op, error, [&](Shared& shared) {
    const std::lock_guard lock(shared.mutex);
    for (GpuFault& fault : op->faults) {
      if (fault.record.is_raised()) fault.record.check();
    }
  });
}
