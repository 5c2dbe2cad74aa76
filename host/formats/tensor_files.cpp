#include <opdock/formats.h>

#include "core/whole_file.h"
#include "formats/json_tensor.h"
#include "tensor_files/readers.h"

namespace opdock {
namespace {

// Parsed, it takes about ten times as much.
constexpr size_t kLargestJson = size_t{64} << 20;

Tensors read_json(const std::filesystem::path& file, const std::vector<PipelineInfo::Port>& declared) {
  const JsonPlace root = parse_tensor_json(File::open(file).read_all(kLargestJson));
  Tensors tensors;
  for (const auto& [name, type] : declared) {
    if (const auto place = root.find(name)) tensors[name] = tensor_from_json(*place, type);
  }
  return tensors;
}

}  // namespace

Tensors read_tensors(const std::filesystem::path& file, const std::vector<PipelineInfo::Port>& declared) {
  if (has_extension(file, ".json")) return within_file(file, [&] { return read_json(file, declared); });
  const auto is_declared = [&](const std::string& name) { return index_of(declared, name) >= 0; };
  return within_file(file, [&] { return safetensors_in(File::open(file), is_declared).tensors; });
}

void write_tensors(const std::filesystem::path& file, const Tensors& tensors) {
  if (has_extension(file, ".npy")) fail("{}: .npy files are only read; write .safetensors or .json", file.string());
  if (!has_extension(file, ".json")) return write_safetensors(file, {tensors, {}});
  write_whole_file(file, [&](const File& to) {
    to.write("{");
    const char* separator = "";
    for (const auto& [name, tensor] : tensors) {
      to.write(fmt::format("{}\n  {}: ", std::exchange(separator, ","), json_string(name)));
      to.write(nested_json(tensor));
    }
    to.write("\n}\n");
  });
}

}  // namespace opdock
