// One op with its dtypes, shapes and attributes fixed, which runs on the caller's memory and stream.
// Errors here do not name the op: put within(op.title(), ...) around your own checks and these.
#pragma once

#include <opdock/op.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace opdock {

inline constexpr size_t kWorkspaceAlignment = 64;

/// A tensor's type, with the shape left where the caller keeps it.
struct TypeView {
  DType dtype{};
  std::span<const int64_t> shape;

  TensorType owned() const { return {dtype, {shape.begin(), shape.end()}}; }
};

/// All that decides a call, but for its data. It only borrows, so it is cheap to make for each call.
struct CallSignature {
  std::span<const std::optional<TypeView>> inputs;     ///< In the op's order. An absent one is empty or left off.
  std::span<const std::optional<Value>> attributes{};  ///< In the op's order. The default stands for an empty one.
  std::span<const std::string> outputs{};              ///< Those that are wanted. By default, all but intermediates.
};

/// The position of one of the op's ports or attributes. Each refuses an unknown name, and suggests the nearest.
size_t input_position(const OpSchema& op, std::string_view name);
size_t output_position(const OpSchema& op, std::string_view name);
size_t attribute_position(const OpSchema& op, std::string_view name);

/// How an output's dimension follows from the inputs, so that a framework with symbolic shapes can trace it.
struct DimRule {
  static constexpr int32_t kConstant = -1;  ///< The dimension is `plus`.
  static constexpr int32_t kAskAgain = -2;  ///< It cannot be told until the inputs' shapes are known.

  int32_t input = 0;  ///< One of those two, or an input, whose `axis` plus `plus` is the dimension.
  uint32_t axis = 0;
  int64_t plus = 0;
};

struct InferredOutput {
  TensorType type;
  std::vector<DimRule> rules;  ///< One for each axis.
};

/// One for each of the op's outputs; empty where it gives none for these inputs. Dimensions may be kUnknownDim.
std::vector<std::optional<InferredOutput>> infer_outputs(const Op& op, const CallSignature& signature);

/// Where calls on a GPU report bad data, since they cannot wait for the device. It serves one op on one GPU.
class FaultRecord {
 public:
  FaultRecord(const Op& op, Device gpu);
  FaultRecord(FaultRecord&&) noexcept;
  FaultRecord& operator=(FaultRecord&&) noexcept;
  ~FaultRecord();

  /// Whether a call that the stream has finished met bad data. It waits for nothing.
  bool is_raised() const;
  /// Throws the Error that the CPU's kernel would have, if there is one, and clears the record. No call that uses the
  /// record may still be queued.
  void check();

 private:
  friend class BoundCall;
  struct State;
  std::unique_ptr<State> state_;
};

/// It keeps its plugin loaded. Any threads may use it at once.
class BoundCall {
 public:
  using Types = std::vector<std::optional<TensorType>>;

  /// Tensors are dense and row-major, and lie on the call's device. An output overlaps nothing.
  struct Memory {
    // Both are in the ports' order. A port that has no type is null, or left off.
    std::span<void* const> inputs;
    std::span<void* const> outputs;
    void* workspace = nullptr;     ///< Aligned to 64 bytes. On the CPU it may be null, and the call then allocates it.
    void* stream = nullptr;        ///< A GPU's cudaStream_t.
    FaultRecord* fault = nullptr;  ///< A GPU needs one.
    Executor* executor = nullptr;  ///< For this run alone, in place of the call's own, and no larger than that.
  };

  BoundCall(const Op& op, const CallSignature& signature, const CallOptions& options = {});
  BoundCall(BoundCall&&) noexcept;
  BoundCall& operator=(BoundCall&&) noexcept;
  ~BoundCall();

  /// Whether it is the call that these would bind.
  bool fits(const CallSignature& signature, const CallOptions& options) const;

  const Op& op() const;
  Device device() const;
  /// One for each output port; empty for one that is not written. An output that is not optional is always written.
  const Types& output_types() const;
  /// The ports of the wanted outputs, in the order in which they were asked for.
  const std::vector<size_t>& results() const;
  size_t workspace_size() const;

  /// Outputs that accumulate start from zero. On a GPU it only queues work, which a graph can capture; the memory and
  /// the op must then live until that work has ended.
  void run(const Memory& memory) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Finds an op's recent calls again, without allocating. One thread at a time may use it. `Call` may be a class that
/// derives from BoundCall and has its constructor, to keep a framework's own facts beside each call.
template <class Call = BoundCall>
class CallCache {
 public:
  explicit CallCache(Op op, size_t capacity = 16) : op_(std::move(op)), capacity_(capacity) {}

  const Op& op() const { return op_; }

  std::shared_ptr<const Call> bind(const CallSignature& signature, const CallOptions& options = {}) {
    for (const std::shared_ptr<const Call>& call : newest_first_) {
      if (call->fits(signature, options)) return call;
    }
    auto call = std::make_shared<const Call>(op_, signature, options);
    newest_first_.insert(newest_first_.begin(), call);
    if (newest_first_.size() > capacity_) newest_first_.pop_back();
    return call;
  }

 private:
  Op op_;
  size_t capacity_;
  std::vector<std::shared_ptr<const Call>> newest_first_;
};

}  // namespace opdock
