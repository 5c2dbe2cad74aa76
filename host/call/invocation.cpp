#include "call/invocation.h"

#include <opdock/ext/cancellation.h>
#include <opdock/ext/counters.h>

#include "core/fail.h"
#include "core/file.h"

namespace opdock {
namespace {

constexpr uint64_t kLargestWorkspace = uint64_t{1} << 52;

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
    : schema_(op.schema()), executor_(target.executor), inputs_(inputs), outputs_(outputs) {
  const opdock_kernel& kernel = choose_kernel(op, inputs[0]->dtype, target);
  run_ = kernel.run;
  call_.struct_size = sizeof call_;
  call_.thread_count = executor_->size();
  call_.op = Plugin::code_of(op).table;
  call_.inputs = inputs_.pointers();
  call_.outputs = outputs_.pointers();
  call_.attributes = attributes.tables();
  call_.fault = &fault_;
  call_.error = error_.table();
  call_.host_data = this;
  call_.parallel_for = parallel_for;
  call_.find_extension = find_extension;

  uint64_t bytes = 0;
  if (kernel.workspace && kernel.workspace(&call_, &bytes) != OPDOCK_OK) error_.raise(ErrorKind::bad_call);
  if (bytes > kLargestWorkspace)
    fail(ErrorKind::limit, "it needs a workspace of {}, which no machine has", text_of_bytes(bytes));
  call_.workspace_size = bytes;
}

void Invocation::parallel_for(const opdock_call* call, int64_t count, opdock_task task, void* context) noexcept {
  static_cast<Invocation*>(call->host_data)->executor_->parallel_for(count, task, context);
}

const void* Invocation::find_extension(const opdock_call* asking, const char* name) noexcept {
  static constexpr opdock_cancellation kCancellation{
      sizeof(opdock_cancellation), [](const opdock_call* call) -> int32_t {
        const std::stop_token* const token = static_cast<Invocation*>(call->host_data)->cancellation_;
        return token && token->stop_requested() ? 1 : 0;
      }};
  static constexpr opdock_counters kCounters{sizeof(opdock_counters),
                                             [](const opdock_call* call, const char* counter) -> uint64_t* {
                                               const auto* const invocation = static_cast<Invocation*>(call->host_data);
                                               try {
                                                 return invocation->counters_->find(invocation->schema_.name, counter);
                                               } catch (const std::bad_alloc&) {
                                                 return nullptr;
                                               }
                                             }};
  if (static_cast<Invocation*>(asking->host_data)->counters_ && std::string_view(name) == OPDOCK_EXT_COUNTERS)
    return &kCounters;
  return std::string_view(name) == OPDOCK_EXT_CANCELLATION ? &kCancellation : nullptr;
}

void Invocation::raise(opdock_status status) {
  if (status != OPDOCK_BAD_DATA) error_.raise(ErrorKind::plugin_failure);
  throw Error(ErrorKind::bad_data, describe_fault(schema_, std::exchange(fault_, kNoFault)));
}

}  // namespace opdock
