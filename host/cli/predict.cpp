#include <unistd.h>

#include "cli/commands.h"
#include "core/whole_file.h"
#include "train/predicted_file.h"
#include "train/report.h"

namespace opdock::cli {

void predict(const HostOptions& options, const ModelArguments& arguments, bool json) {
  if (!arguments.output.empty()) require_writable(arguments.output, {arguments.model});
  Host host(options);
  const Model model = Model::load(host, arguments.model);
  PredictionForm form = arguments.with_probabilities ? PredictionForm::probabilities : PredictionForm::values;
  if (arguments.as_spans) form = PredictionForm::spans;
  const PredictedFile predicted = predict_file(model, arguments.file, arguments.encoding, form);
  if (!arguments.output.empty()) {
    write_whole_file(arguments.output, [&](const File& file) { file.write(predicted.bytes); });
  } else if (!json) {
    within("the output", [&] { File(dup(STDOUT_FILENO)).write(predicted.bytes); });
  }
  for (const std::string& warning : predicted.warnings) fmt::print(stderr, "warning: {}\n", warning);
  if (json) return fmt::print("{}\n", json_of(predicted.score));
  fmt::print(stderr, "{}", text_of(arguments.file, predicted.score, /*by_type=*/true));
}

}  // namespace opdock::cli
