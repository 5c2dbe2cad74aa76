#include "pipeline/plan.h"

#include "pipeline/constant_files.h"

namespace opdock {
namespace {

std::vector<Op> prepared(std::vector<Op> ops, Device device) {
  for (size_t node = 0; node < ops.size(); ++node)
    within(node_place(node, ops[node]), [&] { prepare_for(ops[node], device); });
  return ops;
}

PipelineInfo describe(const Plan& plan) {
  PipelineInfo info;
  info.source = plan.config->source.string();
  info.device = plan.target.device;
  for (const InputConfig& input : plan.config->inputs) info.inputs.push_back({input.name, input.type});
  for (const Constant& constant : plan.config->constants)
    info.constants.push_back({constant.name, constant.value.type()});
  info.constant_files = files_of(plan.config->constants);
  for (size_t index = 0; index < plan.graph.outputs.size(); ++index) {
    info.outputs.push_back({plan.config->outputs[index], plan.graph.types[plan.graph.outputs[index]]});
  }
  for (const Op& op : plan.ops)
    info.nodes.push_back({op.schema().name, op.plugin_schema().version, op.plugin_schema().file});
  for (const Step& step : plan.steps) {
    if (step.kind != Step::Kind::ones) info.steps.push_back(step.op ? step.op->schema().name : step.place);
  }
  return info;
}

}  // namespace

Plan::Plan(std::shared_ptr<const PipelineConfig> pipeline, std::vector<Op> node_ops, const Target& where)
    : config(std::move(pipeline)),
      ops(prepared(std::move(node_ops), where.device)),
      target(where),
      graph(forward_graph(*config, ops)) {
  add_outputs(graph, *config);
  steps = schedule(graph);
  for (const Step& step : steps) {
    if (!step.op) continue;
    within(step.place, [&] {
      choose_kernel(*step.op, graph.types[step.inputs[0]].dtype, target);
      prepare_for(*step.op, target.device);
    });
  }
  for (const Constant& constant : config->constants) constants.push_back(constant.value.to(target.device));
  info = std::make_shared<const PipelineInfo>(describe(*this));
}

}  // namespace opdock
