// The host and its pipelines. The GIL is let go around the host, whose listener may be waiting for it.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <opdock/formats.h>
#include <opdock/host.h>

#include "arrays.h"
#include "listening_host.h"

namespace opdock::python {
namespace {

namespace fs = std::filesystem;

// They borrow the arrays.
Tensors tensors_in(const nb::dict& given, std::vector<InputArray>& arrays) {
  Tensors tensors;
  for (const auto& [key, value] : given) {
    const auto name = nb::cast<std::string>(key);
    const InputArray& array = arrays.emplace_back(value, name);
    tensors[name] = Tensor(array.type(), array.data());
  }
  return tensors;
}

nb::dict run(const Pipeline& pipeline, const nb::dict& given) {
  std::vector<InputArray> arrays;
  const Tensors inputs = tensors_in(given, arrays);
  const Tensors outputs = [&] {
    const WithoutGil released;
    return pipeline.run(inputs);
  }();
  nb::dict results;
  for (const auto& [name, tensor] : outputs) results[name.c_str()] = array_of(tensor);
  return results;
}

nb::dict ports_of(const std::vector<PipelineInfo::Port>& ports) {
  nb::dict types;
  for (const auto& [name, type] : ports) types[name.c_str()] = nb::make_tuple(name_of(type.dtype), type.shape);
  return types;
}

void bind_pipeline(nb::module_& module) {
  nb::class_<Pipeline>(module, "Pipeline")
      .def("run", run)
      .def("constants", [](const Pipeline& pipeline) { return ports_of(pipeline.info()->constants); })
      .def("inputs", [](const Pipeline& pipeline) { return ports_of(pipeline.info()->inputs); })
      .def("outputs", [](const Pipeline& pipeline) { return ports_of(pipeline.info()->outputs); })
      .def("nodes", [](const Pipeline& pipeline) {
        const std::shared_ptr<const PipelineInfo> info = pipeline.info();
        nb::list nodes;
        for (const PipelineInfo::Node& node : info->nodes)
          nodes.append(nb::make_tuple(node.op, node.version.text(), node.file));
        return nodes;
      });
}

}  // namespace

void bind_host(nb::module_& module) {
  using Self = const ListeningHost&;
  bind_pipeline(module);
  module.def("available_cores", available_cores);
  module.def("write_tensors", [](const fs::path& file, const nb::dict& given) {
    std::vector<InputArray> arrays;
    write_tensors(file, tensors_in(given, arrays));
  });
  nb::class_<ListeningHost>(module, "Host")
      .def("__init__",
           [](ListeningHost* self, const fs::path& home, const std::vector<fs::path>& places, int threads,
              bool world_writable, const nb::callable& listener) {
             new (self) ListeningHost(
                 {.plugins = places, .threads = threads, .allow_world_writable_plugins = world_writable, .home = home},
                 listener);
           })
      .def(
          "add_plugins", [](Self host, const fs::path& place) { return plugin_files_json(host->add_plugins(place)); },
          Unlocked())
      .def(
          "plugins", [](Self host) { return plugin_files_json(host->plugin_files()); }, Unlocked())
      .def(
          "op", [](Self host, std::string_view name, std::string_view version) { return host->op(name, version); },
          Unlocked())
      .def(
          "live_op",
          [](Self host, std::string_view name, std::string_view version) { return host->live_op(name, version); },
          Unlocked())
      .def(
          "load",
          [](Self host, const fs::path& file, std::string_view device) {
            return host->load(file, Device::named(device));
          },
          Unlocked())
      .def(
          "parse",
          [](Self host, std::string_view json, std::string_view device) {
            return host->parse(json, "pipeline", Device::named(device));
          },
          Unlocked())
      .def(
          "reload", [](Self host) { host->reload(); }, Unlocked())
      .def(
          "watch", [](Self host) { host->watch(); }, Unlocked())
      .def(
          "unwatch", [](Self host) { host->unwatch(); }, Unlocked());
}

}  // namespace opdock::python
