#include <opdock/call_site.h>

#include "call/attributes.h"
#include "call/direct_call.h"
#include "core/fork.h"
#include "core/json.h"

namespace opdock {
namespace {

double real_in(const JsonPlace& place) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kNotFinite[] = {std::numeric_limits<double>::quiet_NaN(), kInfinity, -kInfinity};
  return place.is_string() ? kNotFinite[place.choice({"NaN", "Infinity", "-Infinity"})] : place.number();
}

Value value_for(const AttributeSchema& attribute, const JsonPlace& place) {
  if (attribute.type == ValueType::real) return real_in(place);
  if (attribute.type != ValueType::reals) return read_value(place);
  std::vector<double> reals;
  std::ranges::transform(place.items(), std::back_inserter(reals), real_in);
  return reals;
}

}  // namespace

Attributes attributes_from_json(const OpSchema& op, std::string_view json) {
  Attributes attributes;
  for (const auto& [name, place] : JsonPlace::parse(json).members())
    attributes[name] = value_for(op.attributes[attribute_position(op, name)], place);
  return attributes;
}

struct CallSite::State {
  struct Version {
    CallCache<> calls;
    std::vector<std::optional<Value>> values;
    std::multimap<int, FaultRecord> idle_faults{};  // By the GPU's index.
  };

  FaultRecord borrow_fault(const BoundCall& call) {
    if (const std::lock_guard lock(using_version); version && version->calls.op() == call.op()) {
      if (auto idle = version->idle_faults.extract(call.device().index)) return std::move(idle.mapped());
    }
    return {call.op(), call.device()};
  }

  void give_back(const BoundCall& call, FaultRecord fault) {
    const std::lock_guard lock(using_version);
    if (version && version->calls.op() == call.op())
      version->idle_faults.emplace(call.device().index, std::move(fault));
  }

  Attributes attributes;
  std::vector<std::string> outputs;
  ForkSafeMutex using_version{};
  std::optional<Version> version{};
};

CallSite::CallSite(Attributes attributes, std::vector<std::string> outputs)
    : state_(new State{std::move(attributes), std::move(outputs)}) {}
CallSite::CallSite(CallSite&&) noexcept = default;
CallSite& CallSite::operator=(CallSite&&) noexcept = default;
CallSite::~CallSite() = default;

std::shared_ptr<const BoundCall> CallSite::bind(const Op& op, std::span<const std::optional<TypeView>> inputs,
                                                const CallOptions& options) {
  std::optional<State::Version> outgoing;  // Its plugin is unloaded after the lock is let go.
  const std::lock_guard lock(state_->using_version);
  std::optional<State::Version>& version = state_->version;
  if (!version || version->calls.op() != op)
    outgoing = std::exchange(version, State::Version{CallCache<>(op), in_order(op.schema(), state_->attributes)});
  return version.value().calls.bind({inputs, version.value().values, state_->outputs}, options);
}

void CallSite::run_and_wait(const BoundCall& call, BoundCall::Memory memory) {
  if (call.device().is_cpu()) return call.run(memory);
  FaultRecord fault = state_->borrow_fault(call);
  memory.fault = &fault;
  run_to_its_end(call, memory);
  state_->give_back(call, std::move(fault));
}

void CallSite::start(const BoundCall& call, BoundCall::Memory memory) {
  if (call.device().is_cpu()) return call.run(memory);
  FaultRecord fault = state_->borrow_fault(call);
  memory.fault = &fault;
  if (fault.is_raised()) {
    within("in an earlier call on the GPU", [&] { run_to_its_end(call, memory); });
  } else {
    call.run(memory);
  }
  state_->give_back(call, std::move(fault));
}

}  // namespace opdock
