#include "handler.h"

#include <opdock/wording.h>
#include <sys/mman.h>

#include "call_frame.h"
#include "offered_op.h"

namespace opdock::xla {
namespace {

/// XLA's threads, for one call.
class PoolThreads final : public Executor {
 public:
  explicit PoolThreads(CallFrame frame) : frame_(frame) {}

  int size() const override { return every_core()->size(); }

  // The caller works too, and waits for no thread that has yet to start, since those may all be callers themselves.
  void parallel_for(int64_t count, Task task, void* context) noexcept override {
    using Shared = std::shared_ptr<SharedLoop>;
    const auto loop = std::make_shared<SharedLoop>(count, task, context);
    const auto help = [](void* held) { (*std::unique_ptr<Shared>(static_cast<Shared*>(held)))->work(); };
    for (int64_t threads = count > 1 ? std::min({count, int64_t{size()}, frame_.pool_size()}) : 1; threads > 1;
         --threads) {
      auto* const held = new (std::nothrow) Shared(loop);
      if (held && !frame_.schedule(help, held)) delete held;
    }
    loop->work();
    loop->wait();
  }

 private:
  CallFrame frame_;
};

// XLA allocates a call's buffers anew each time, and the first touch of each page costs more than most kernels do. So
// each of its threads keeps a workspace.
void* cpu_workspace(size_t bytes) {
  thread_local Tensor kept;
  if (kept.bytes() < bytes) {
    kept = Tensor();
    kept = Tensor({DType::boolean, {static_cast<int64_t>(bytes)}});
  }
  return kept.data();
}

// A result cannot be kept, but large pages make its first touch cheaper.
void ask_for_large_pages(void* start, size_t bytes) {
  constexpr size_t kLargePage = size_t{2} << 20;
  if (bytes >= 2 * kLargePage && std::align(kLargePage, kLargePage, start, bytes))
    madvise(start, bytes / kLargePage * kLargePage, MADV_HUGEPAGE);
}

void* gpu_workspace(const Buffer& buffer, size_t bytes) {
  void* start = buffer.data;
  size_t room = buffer.bytes();
  if (std::align(kWorkspaceAlignment, bytes, start, room)) return start;
  throw Error("the program's workspace was sized for another version; trace it again");
}

void run(const CallFrame& frame, OfferedOp::Site& site) {
  const OpSchema& schema = site.op.schema();
  if (frame.operand_count() != site.input_ports.size()) throw Error("the call's operands are not those that it names");
  std::vector<std::optional<TypeView>> types(schema.inputs.size());
  std::vector<void*> inputs(types.size());
  for (size_t index = 0; index < site.input_ports.size(); ++index) {
    const Buffer operand = frame.operand(index);
    if (!operand.dtype) throw Error("an operand has a dtype that opdock does not have");
    types[site.input_ports[index]] = {*operand.dtype, operand.shape};
    inputs[site.input_ports[index]] = operand.data;
  }
  const Device device = frame.attribute("device") == "cpu" ? kCpu : current_gpu();
  const auto call =
      site.calls.bind(site.op, types, {.device = device, .executor = device.is_cpu() ? every_core() : nullptr});

  if (frame.result_count() != call->results().size() + (device.is_cpu() ? 0 : 1))
    throw Error("the call's results are not those that it names");
  std::vector<void*> outputs(schema.outputs.size());
  for (size_t index = 0; index < call->results().size(); ++index) {
    const size_t port = call->results()[index];
    if (frame.result(index).bytes() != call->output_types()[port].value().bytes())
      throw Error("the program expects another size of " + schema.outputs[port].name + "; trace it again");
    outputs[port] = frame.result(index).data;
    if (device.is_cpu()) ask_for_large_pages(outputs[port], frame.result(index).bytes());
  }
  PoolThreads threads(frame);
  const size_t bytes = call->workspace_size();
  if (device.is_cpu()) return call->run({inputs, outputs, cpu_workspace(bytes), nullptr, nullptr, &threads});
  site.calls.start(*call,
                   {inputs, outputs, gpu_workspace(frame.result(call->results().size()), bytes), frame.stream()});
}

XLA_FFI_Error* handle(XLA_FFI_CallFrame* given) noexcept {
  const CallFrame frame(given);
  if (frame.answer_question()) return nullptr;
  try {
    const std::shared_ptr<OfferedOp> offered = OfferedOp::named(frame.attribute("op"));
    OfferedOp::Site& site = offered->site_for({frame.attribute("order"), frame.attribute("inputs"),
                                               frame.attribute("outputs"), frame.attribute("attributes")});
    within(site.op.title(), [&] { run(frame, site); });
    return nullptr;
  } catch (const Error& error) {
    return frame.failure(error.what(), error.kind() == ErrorKind::bad_call || error.kind() == ErrorKind::bad_data);
  } catch (const std::exception& error) {
    return frame.failure(error.what(), /*is_callers=*/false);
  }
}

}  // namespace

void* handler() { return reinterpret_cast<void*>(&handle); }

}  // namespace opdock::xla
