// A planned pipeline, and the buffers to run it with.
#pragma once

#include <opdock/kernel_count.h>
#include <opdock/schema.h>

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

namespace opdock {

struct PipelineInfo {
  struct Port {
    std::string name;
    TensorType type;  ///< With kUnknownDim where the data decides.
  };
  struct Node {
    std::string op;
    Version version;
    std::filesystem::path file;
  };

  std::string source;  ///< The file, as errors name it.
  Device device;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Node> nodes;         ///< In the config's order.
  std::vector<std::string> steps;  ///< What a run executes, in order.
  std::vector<Port> constants{};
  std::vector<std::filesystem::path> constant_files{};
};

/// A handle, from Host::load. Any threads may use it at once. It follows its host's reloads.
class Pipeline {
 public:
  /// Returns new tensors on the CPU. Undeclared inputs are ignored. For repeated runs, a Session is faster.
  Tensors run(const Tensors& inputs) const;
  /// As it stands now.
  std::shared_ptr<const PipelineInfo> info() const;

 private:
  friend class PipelineFollower;
  friend class Session;
  class State;
  explicit Pipeline(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// One thread's buffers for a pipeline. While shapes stay the same, a run allocates nothing and takes no lock.
/// Between runs it keeps no plugin loaded.
class Session {
 public:
  explicit Session(const Pipeline& pipeline);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Holds for all later runs. A tensor on the pipeline's device is read where it lies, at each run; any other is
  /// copied there now. It may be one of this session's own results.
  void set_input(std::string_view name, const Tensor& tensor);
  /// Replaces all inputs.
  void set_inputs(const Tensors& inputs);

  /// From now on, each run adds that output to `sums`, which must have its type and be on the pipeline's device. Where
  /// the op's port accumulates, as for a sparse gradient, a run touches only the elements that it adds to.
  void accumulate(std::string_view output, const Tensor& sums);

  /// Refuses a run whose outputs and scratch memory would come to more.
  void limit_memory(size_t bytes);

  /// Once a stop is requested there, a run on the CPU ends as soon as its kernels allow, with an Error of the kind
  /// `limit`.
  void cancel_on(std::stop_token token);

  /// Runs, and waits for the device. The results are on the pipeline's device, and the next run overwrites them.
  const Tensors& run();
  /// Makes one more run, and gives what the kernels counted in it.
  std::vector<KernelCount> run_and_count();
  /// The pipeline as the last run found it, which one reload cannot split.
  std::shared_ptr<const PipelineInfo> info() const;
  /// What the last run used beyond its inputs and outputs: values between nodes, and workspaces.
  size_t scratch_bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace opdock
