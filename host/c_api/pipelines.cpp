#include <nlohmann/json.hpp>

#include "c_api/boundary.h"
#include "c_api/dlpack_tensors.h"
#include "core/json.h"
#include "core/wording.h"

using namespace opdock;
using namespace opdock::c_api;

struct opdock_pipeline {
  Pipeline pipeline;
};

struct opdock_session {
  Pipeline pipeline;
  Session session{pipeline};
  const Tensors* results = nullptr;  // Null unless the last run succeeded.
  std::map<std::string, DLTensor, std::less<>> lent{};
};

namespace {

Json ports_json(const std::vector<PipelineInfo::Port>& ports) {
  Json list = Json::array();
  for (const auto& [name, type] : ports)
    list.push_back({{"name", name}, {"dtype", name_of(type.dtype)}, {"shape", type.shape}});
  return list;
}

Tensor borrowed(const DLTensor* tensor) {
  const TensorView view = view_of(tensor);
  require_data(view);
  return {view.type.owned(), view.data, view.device};
}

}  // namespace

opdock_status opdock_pipeline_load(opdock_host* host, const char* file, const char* device, opdock_pipeline** pipeline,
                                   opdock_error* error) {
  return guarded(error, [&] {
    required(pipeline, "pipeline");
    *pipeline = new opdock_pipeline{required(host, "host")->host.load(required(file, "file"), device_named(device))};
  });
}

opdock_status opdock_pipeline_parse(opdock_host* host, const char* json, const char* device, opdock_pipeline** pipeline,
                                    opdock_error* error) {
  return guarded(error, [&] {
    required(pipeline, "pipeline");
    *pipeline = new opdock_pipeline{
        required(host, "host")->host.parse(required(json, "json"), "pipeline", device_named(device))};
  });
}

void opdock_pipeline_destroy(opdock_pipeline* pipeline) { delete pipeline; }

opdock_status opdock_pipeline_describe(const opdock_pipeline* pipeline, char** json, opdock_error* error) {
  return guarded(error, [&] {
    const std::shared_ptr<const PipelineInfo> info = required(pipeline, "pipeline")->pipeline.info();
    Json nodes = Json::array();
    for (const PipelineInfo::Node& node : info->nodes)
      nodes.push_back({{"op", node.op}, {"version", node.version.text()}, {"file", node.file.string()}});
    give_json(dump_json({{"inputs", ports_json(info->inputs)},
                         {"constants", ports_json(info->constants)},
                         {"outputs", ports_json(info->outputs)},
                         {"nodes", nodes}},
                        2),
              json);
  });
}

opdock_status opdock_session_create(const opdock_pipeline* pipeline, opdock_session** session, opdock_error* error) {
  return guarded(error, [&] {
    required(session, "session");
    *session = new opdock_session{required(pipeline, "pipeline")->pipeline};
  });
}

void opdock_session_destroy(opdock_session* session) { delete session; }

opdock_status opdock_session_run(opdock_session* session, size_t input_count, const opdock_named_tensor* inputs,
                                 opdock_error* error) {
  return guarded(error, [&] {
    required(session, "session")->results = nullptr;
    const std::shared_ptr<const PipelineInfo> info = session->pipeline.info();
    Tensors tensors;
    for (const opdock_named_tensor& input : list_of(inputs, input_count, "inputs")) {
      if (index_of(info->inputs, required(input.name, "an input's name")) < 0) continue;
      if (!tensors.emplace(input.name, within(input.name, [&] { return borrowed(input.tensor); })).second)
        fail("{} is given twice", input.name);
    }
    session->session.set_inputs(tensors);
    session->results = &session->session.run();
  });
}

opdock_status opdock_session_output(opdock_session* session, const char* name, const DLTensor** tensor,
                                    opdock_error* error) {
  return guarded(error, [&] {
    required(tensor, "tensor");
    const Tensors* const results = required(session, "session")->results;
    if (!results) fail("the session has not run, or its last run failed");
    const auto found = results->find(required(name, "name"));
    if (found == results->end())
      fail("the pipeline has no output {}{}", in_quotes(name), suggestion(name, keys_of(*results)));
    const Tensor& output = found->second;
    DLTensor& lent = session->lent[found->first];
    describe(lent, output.type(), output.device());
    lent.shape = const_cast<int64_t*>(output.shape().data());
    lent.data = output.data();
    *tensor = &lent;
  });
}
