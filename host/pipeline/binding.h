// A plan, bound to input shapes and to memory.
#pragma once

#include "call/fault_records.h"
#include "pipeline/memory_layout.h"
#include "pipeline/plan.h"

namespace opdock {

/// A block that grows when it must, and is kept when shapes change.
class Scratch {
 public:
  explicit Scratch(size_t run_limit = SIZE_MAX) : run_limit_(run_limit) {}

  /// Refuses a run that needs more than the limit, with `other_bytes` for its outputs and its loss's gradient.
  std::byte* reserve(Device device, size_t bytes, size_t other_bytes);

 private:
  size_t run_limit_;
  std::shared_ptr<void> memory_;
  size_t capacity_ = 0;
};

/// It borrows the plan, which must be pinned for every call but the destructor and info().
class Binding {
 public:
  /// `sums` are as for Session::accumulate. `faults` has a record for each step, and is null on the CPU.
  Binding(const Plan& plan, const Tensors& inputs, const Tensors& sums, Queue& queue, Scratch& scratch,
          FaultRecords* faults);

  /// Points the steps at these inputs. Returns false, and must not run, if their types are not those it was made for.
  bool read_from(const Tensors& inputs);
  /// `counters` may be null.
  void run(const std::stop_token& cancellation, Counters* counters);

  const std::shared_ptr<const PipelineInfo>& info() const { return info_; }
  const Tensors& outputs() const { return outputs_; }
  /// The output whose memory the tensor lies in, if there is one.
  const Tensor* output_holding(const Tensor& tensor) const;
  size_t scratch_bytes() const { return scratch_bytes_; }

 private:
  void infer_types(const Tensors& inputs);
  void bind_kernels();
  std::vector<Lifetime> lifetimes() const;
  void place_values(const Tensors& sums, Scratch& scratch);
  void place_output(const std::string& name, ValueId value, const Tensors& sums);
  void* readable_address(ValueId input, const Tensor& given);
  void queue_on_gpu();
  void run_steps();
  void run_step(const Step& step, Invocation* invocation);

  const Plan& plan_;
  std::shared_ptr<const PipelineInfo> info_;
  Queue& queue_;
  FaultRecords* faults_;
  std::stop_token cancellation_;
  Counters* counters_ = nullptr;   // Of the present run.
  std::vector<TensorType> types_;  // For each value, as are the addresses.
  std::vector<void*> addresses_;
  std::vector<std::unique_ptr<Invocation>> invocations_;  // For each step; null if it is no op.
  std::vector<Tensor> ones_;
  Tensors outputs_;
  std::vector<ValueId> added_in_place_;                 // Outputs that their kernel adds into the caller's sums.
  std::vector<std::pair<Tensor, Tensor>> added_after_;  // The other parts, each with its sums.
  // For each input that lies in an output, which the run overwrites: where it is, and where each run first copies it.
  std::map<ValueId, std::pair<const void*, Tensor>> fed_back_;
  std::shared_ptr<const Replays::Replay> replay_;
  bool has_run_here_ = false;  // At these addresses.
  size_t scratch_bytes_ = 0;
};

}  // namespace opdock
