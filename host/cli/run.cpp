#include <fmt/format.h>
#include <opdock/formats.h>

#include <cmath>
#include <numeric>

#include "cli/loaded_run.h"
#include "core/whole_file.h"

namespace opdock::cli {
namespace {

constexpr size_t kShownRows = 8;
constexpr size_t kShownColumns = 8;

void print_tensor(const std::string& name, const Tensor& tensor) {
  const std::vector<double> values = tensor.to_doubles();
  const auto text = [&](double value) {
    return is_floating(tensor.dtype()) ? fmt::format("{:.6g}", value) : fmt::format("{:.0f}", value);
  };
  fmt::print("{}  {}", name, text_of(tensor.type()));
  if (tensor.shape().empty()) return fmt::print("  {}\n", text(values[0]));
  if (values.empty()) return fmt::print("\n");

  const size_t columns = tensor.shape().back();
  const size_t rows = values.size() / columns;
  if (rows > kShownRows || columns > kShownColumns) {
    const auto fold = [&](double (*pick)(double, double)) {
      return text(std::accumulate(values.begin(), values.end(), values[0], pick));
    };
    fmt::print("  sum {:.7g}, from {} to {}", std::accumulate(values.begin(), values.end(), 0.0), fold(std::fmin),
               fold(std::fmax));
  }
  fmt::print("\n");
  for (size_t row = 0; row < std::min(rows, kShownRows); ++row) {
    for (size_t column = 0; column < std::min(columns, kShownColumns); ++column)
      fmt::print(" {:>12}", text(values[row * columns + column]));
    fmt::print("{}\n", columns > kShownColumns ? "  ..." : "");
  }
  if (rows > kShownRows) fmt::print(" {:>12}\n", "...");
}

std::vector<std::filesystem::path> files_read(const RunArguments& arguments) {
  std::vector<std::filesystem::path> files = {arguments.pipeline, arguments.inputs};
  for (const NamedFile& named : arguments.named_inputs) files.emplace_back(named.file);
  return files;
}

}  // namespace

void run(const HostOptions& options, const RunArguments& arguments) {
  if (!arguments.output.empty()) require_writable(arguments.output, files_read(arguments));
  LoadedRun loaded(options, arguments);
  if (!arguments.output.empty()) require_writable(arguments.output, loaded.session().info()->constant_files);
  const Tensors& outputs = loaded.run();
  if (!arguments.output.empty()) return write_tensors(arguments.output, outputs);
  for (const PipelineInfo::Port& output : loaded.session().info()->outputs)
    print_tensor(output.name, outputs.at(output.name));
}

}  // namespace opdock::cli
