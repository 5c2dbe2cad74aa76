// A stored model whose config is the input's text, and whose tensors are edited by what follows a zero byte.
#include <fuzzer/FuzzedDataProvider.h>
#include <opdock/formats.h>

#include "fuzzing.h"
#include "train/optimiser.h"
#include "train/predicted_file.h"

namespace opdock::fuzzing {
namespace {

void edit(Tensor& tensor, FuzzedDataProvider& edits) {
  if (edits.ConsumeBool()) {
    TensorType type{edits.PickValueInArray(kDTypes), Shape(edits.ConsumeIntegralInRange(0, 3))};
    for (int64_t& extent : type.shape) extent = edits.ConsumeIntegralInRange(0, 9);
    tensor = Tensor::filled(type, 0);
  }
  if (tensor.bytes() == 0) return;
  const auto at = edits.ConsumeIntegralInRange<size_t>(0, tensor.bytes() - 1);
  edits.ConsumeData(static_cast<char*>(tensor.data()) + at, std::min<size_t>(tensor.bytes() - at, 8));
}

}  // namespace

void try_input(std::string_view bytes) {
  const StoredModel& stored = stored_models()[take_choice(bytes, stored_models().size())];
  Safetensors content = read_safetensors(stored.model);
  const std::string& config = content.metadata["pipeline"] = bytes.substr(0, bytes.find('\0'));
  FuzzedDataProvider edits(reinterpret_cast<const uint8_t*>(bytes.data()) + config.size(),
                           bytes.size() - config.size());
  while (edits.remaining_bytes() > 1) {
    const auto chosen = edits.ConsumeIntegralInRange<int>(0, static_cast<int>(content.tensors.size()) - 1);
    edit(std::next(content.tensors.begin(), chosen)->second, edits);
  }
  const MemoryFile file("");
  write_safetensors(file.path(), content);

  const Model model = Model::load(host(), file.path());
  predict_file(model, stored.data, "UTF-8",
               Predictor::offers_probabilities(model) ? PredictionForm::probabilities : PredictionForm::values);
  [[maybe_unused]] const OptimiserOptions options(model.recipe.settings()["optimiser"]);
}

}  // namespace opdock::fuzzing
