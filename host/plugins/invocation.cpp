#include "plugins/invocation.h"

#include "core/fail.h"

namespace opdock {
namespace {

constexpr uint64_t kLargestWorkspace = uint64_t{1} << 52;

void parallel_for(const opdock_call* self, int64_t count, opdock_task task, void* context) noexcept {
  static_cast<ThreadPool*>(self->host_data)->parallel_for(count, task, context);
}

const void* find_no_extension(const opdock_call* /*self*/, const char* /*name*/) { return nullptr; }

}  // namespace

const opdock_kernel& choose_kernel(const Op& op, DType dtype, const Target& target) {
  const std::vector<KernelSchema>& kernels = op.schema().kernels;
  const KernelSchema* best = nullptr;
  for (const KernelSchema& kernel : kernels) {
    if (kernel.device != target.device.kind || kernel.dtype != dtype || kernel.isa > target.isa) continue;
    if (!best || kernel.isa > best->isa) best = &kernel;
  }
  if (!best) {
    std::string remark = target.device.is_cpu() ? fmt::format(" with instructions up to {}", name_of(target.isa)) : "";
    if (!target.device.is_cpu() && !has_cuda_kernels(op.plugin_schema()))
      remark = "; its plugin has no CUDA kernels, because it was written for the CPU alone or built without nvcc";
    fail("it has no {} kernel for {}{}", target.device.name(), name_of(dtype), remark);
  }
  return Plugin::code_of(op).kernels[best - kernels.data()];
}

std::string describe_fault(const OpSchema& op, const opdock_fault& fault) {
  if (fault.raised == 0 || fault.input >= op.inputs.size()) return "the kernel found bad data, but did not say where";
  std::string rule = fault.rule < op.rules.size() ? op.rules[fault.rule] : "that is not allowed";
  if (const size_t at = rule.find("{}"); at != std::string::npos) rule.replace(at, 2, std::to_string(fault.limit));
  return fmt::format("{}[{}] is {}; {}", op.inputs[fault.input].name, fault.position, fault.value, rule);
}

Invocation::Invocation(const Op& op, const BoundAttributes& attributes, const PortTypes& inputs,
                       const PortTypes& outputs, const Target& target)
    : schema_(op.schema()), inputs_(inputs), outputs_(outputs) {
  const opdock_kernel& kernel = choose_kernel(op, inputs[0]->dtype, target);
  run_ = kernel.run;
  call_.struct_size = sizeof call_;
  call_.thread_count = target.threads->size();
  call_.op = Plugin::code_of(op).table;
  call_.inputs = inputs_.pointers();
  call_.outputs = outputs_.pointers();
  call_.attributes = attributes.tables();
  call_.fault = &fault_;
  call_.error = error_.table();
  call_.host_data = target.threads;
  call_.parallel_for = parallel_for;
  call_.find_extension = find_no_extension;

  uint64_t bytes = 0;
  if (kernel.workspace && kernel.workspace(&call_, &bytes) != OPDOCK_OK) error_.raise();
  if (bytes > kLargestWorkspace) fail("it needs a workspace of {}, which no machine has", text_of_bytes(bytes));
  call_.workspace_size = bytes;
}

void Invocation::raise(opdock_status status) {
  if (status != OPDOCK_BAD_DATA) error_.raise();
  throw Error(describe_fault(schema_, std::exchange(fault_, kNoFault)));
}

}  // namespace opdock
