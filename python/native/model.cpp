// Training, and trained models.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <opdock/training.h>

#include <chrono>

#include "arrays.h"
#include "items.h"
#include "listening_host.h"

namespace opdock::python {
namespace {

// A model's names may be any bytes, if Python gave them so.
nb::object text_of(std::string_view bytes) {
  return result_of([&] { return PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape"); });
}

nb::list list_of(const std::vector<NamedWeight>& weights) {
  nb::list all;
  for (const NamedWeight& each : weights) all.append(nb::make_tuple(text_of(each.from), text_of(each.to), each.value));
  return all;
}

// Another thread may hold the GIL for long, so it is taken only at a step's end, and now and then for Ctrl-C.
class Observer {
 public:
  explicit Observer(nb::handle on_step) : on_step_(on_step) {}

  bool operator()(const TrainingProgress& progress) {
    using namespace std::chrono_literals;
    const auto now = std::chrono::steady_clock::now();
    const bool has_stepped = std::exchange(steps_, progress.steps) != progress.steps && !on_step_.is_none();
    if (!has_stepped && now - checked_ < 100ms) return true;
    checked_ = now;
    const WithGil gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (has_stepped) call_python(on_step_, progress.step_name, progress.steps, progress.objective);
    return true;
  }

 private:
  nb::handle on_step_;
  int64_t steps_ = 0;
  std::chrono::steady_clock::time_point checked_;
};

TrainedModel train(const ListeningHost& host, const std::filesystem::path& config, const std::string& config_text,
                   const std::vector<std::pair<std::string, std::string>>& settings,
                   std::map<std::string, Split> splits, const std::string& encoding, nb::handle warn,
                   nb::handle on_step) {
  Training training{config, config_text, settings, std::move(splits), encoding};
  training.warn = [warn](const std::string& warning) {
    const WithGil gil;
    call_python(warn, text_of(warning));
  };
  training.observe = Observer(on_step);
  const WithoutGil released;
  return TrainedModel::train(*host, training);
}

nb::tuple predict(const TrainedModel& model, const Rows& rows, TrainedModel::Extra extra) {
  const PredictedRows made = [&] {
    const WithoutGil released;
    return model.predict(rows, extra);
  }();
  nb::list spans;
  for (const std::vector<PredictedSpan>& sentence : made.spans) {
    nb::list found;
    for (const PredictedSpan& span : sentence)
      found.append(nb::make_tuple(span.start, span.end, span.type, span.probability));
    spans.append(found);
  }
  return nb::make_tuple(made.labels.empty() ? nb::cast(made.numbers) : nb::cast(made.labels),
                        array_of(Tensor::of({std::ssize(made.marginals)}, made.marginals)), spans, made.warnings);
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Rows>(module, "Rows")
      .def(nb::init<>())
      .def("add_column",
           [](Rows& rows, std::string name, std::vector<std::string> cells) {
             rows.columns.push_back({std::move(name), std::move(cells)});
           })
      .def("add_items", [](Rows& rows, nb::handle sentences) { add_items(sentences, rows.items); })
      .def_rw("offsets", &Rows::offsets);
  nb::enum_<TrainedModel::Extra>(module, "Extra")
      .value("none", TrainedModel::Extra::none)
      .value("marginals", TrainedModel::Extra::marginals)
      .value("spans", TrainedModel::Extra::spans);
  nb::class_<TrainedModel>(module, "Model")
      .def_static(
          "load",
          [](const ListeningHost& host, const std::filesystem::path& file) { return TrainedModel::load(*host, file); },
          Unlocked())
      .def_static("train", train, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
                  nb::arg().none())
      .def("save", &TrainedModel::save, Unlocked())
      .def("report", &TrainedModel::report)
      .def("describe", &TrainedModel::describe, Unlocked())
      .def("feature_weights", [](const TrainedModel& model) { return list_of(model.feature_weights()); })
      .def("transition_weights", [](const TrainedModel& model) { return list_of(model.transition_weights()); })
      .def("predict", predict);
}

}  // namespace opdock::python
