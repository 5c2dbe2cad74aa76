// A kernel must stay within its tensors, write all of its outputs, and depend on nothing that it did not write.
#include <opdock/testing.h>

#include "call/direct_call.h"
#include "check/checks.h"
#include "check/guarded_memory.h"
#include "core/backend.h"
#include "core/fail.h"
#include "load/examples.h"
#include "testing/comparisons.h"

namespace opdock::check {
namespace {

using Placement = GuardedMemory::Placement;
constexpr int64_t kLargestSample = 20'011;

struct Setting {
  Placement placement;
  unsigned char junk;  // As floats: NaN, zero, and a large number.
};
constexpr Setting kSettings[] = {
    {Placement::against_the_end, 0xFF}, {Placement::against_the_start, 0}, {Placement::one_element_in, 0x71}};

bool holds_junk(const Tensor& tensor, int64_t at, unsigned char junk) {
  const auto* const element = static_cast<const unsigned char*>(tensor.data()) + at * size_of(tensor.dtype());
  return std::all_of(element, element + size_of(tensor.dtype()), [&](unsigned char byte) { return byte == junk; });
}

class MemoryCheck {
 public:
  MemoryCheck(const Op& op, const Sample& sample, const KernelSchema& kernel, const std::shared_ptr<Executor>& threads)
      : op_(op),
        sample_(sample),
        target_{.isa = kernel.isa, .executor = threads},
        inputs_(inputs_as(op.schema(), sample.inputs, kernel.dtype)),
        kernel_(text_of(kernel)) {}

  void run() const {
    within("on " + kernel_, [&] {
      const std::vector<std::string> all = testing::all_outputs(op_, inputs_, sample_.attributes);
      std::vector<Tensors> results;
      for (const Setting& setting : kSettings) results.push_back(run_guarded(all, setting));
      require_all_written(results);
      for (size_t at = 1; at < results.size(); ++at) {
        const std::string found = testing::difference_in_bits(results[at], results[0]);
        if (found.empty()) continue;
        const Tensors in_one_place = run_guarded(all, {kSettings[0].placement, kSettings[at].junk});
        if (!testing::difference_in_bits(in_one_place, results[0]).empty())
          fail("{} as with other junk in memory; it reads what it has not written", found);
        fail(
            "{} as with the same tensors at other addresses; its result follows their alignment, as the rounding of "
            "Eigen's vector loops does. With Eigen, add DEFINITIONS EIGEN_DONT_VECTORIZE to opdock_add_plugin(); in "
            "your own loops, start at the first element, not at the first aligned one",
            found);
      }
      // The other outputs are then null, if they are optional.
      for (size_t at = 0; all.size() > 1 && at < all.size(); ++at) run_guarded({all[at]}, kSettings[0]);
    });
  }

 private:
  Tensors run_guarded(const std::vector<std::string>& wanted, Setting setting) const {
    GuardedMemory memory(setting.placement, setting.junk, fmt::format("with {}: on {}", sample_.name, kernel_));
    Tensors guarded;
    for (const auto& [name, tensor] : inputs_) guarded[name] = memory.read_only_copy(tensor, name);
    Tensors outputs = call_directly(
        op_, guarded, sample_.attributes, wanted, target_, [&](const TensorType& type, std::string_view name) {
          return memory.writable(type, name, name == kWorkspace ? kAlignment : size_of(type.dtype));
        });
    if (const std::string name = memory.overrun(); !name.empty()) fail("it writes outside {}", name);
    for (auto& [name, tensor] : outputs) tensor = tensor.clone();
    return outputs;
  }

  static void require_all_written(const std::vector<Tensors>& results) {
    for (const auto& [name, tensor] : results[0]) {
      const Tensor& other = results[1].at(name);
      for (int64_t at = 0; at < tensor.size(); ++at) {
        if (holds_junk(tensor, at, kSettings[0].junk) && holds_junk(other, at, kSettings[1].junk) &&
            holds_junk(results[2].at(name), at, kSettings[2].junk)) {
          fail("it leaves {}[{}] unwritten", name, at);
        }
      }
    }
  }

  const Op& op_;
  const Sample& sample_;
  CallOptions target_;
  Tensors inputs_;
  std::string kernel_;
};

}  // namespace

Verdict check_memory(const Op& op) {
  const std::shared_ptr<Executor> threads = make_thread_pool(2);
  return on_each_sample(samples_of(op, kLargestSample), "write every element of each output, and nothing else",
                        [&](const Sample& sample) {
                          for (const KernelSchema& kernel : op.schema().kernels) {
                            if (kernel.device == DeviceKind::cpu && kernel.isa <= best_isa())
                              MemoryCheck(op, sample, kernel, threads).run();
                          }
                          return std::string();
                        });
}

}  // namespace opdock::check
