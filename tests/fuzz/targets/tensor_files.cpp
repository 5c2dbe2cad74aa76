// .npy, safetensors or JSON. What is read must survive being written as JSON and read again.
#include <opdock/formats.h>

#include "formats/json_tensor.h"
#include "fuzzing.h"

namespace opdock::fuzzing {
namespace {

void require_round_trip(const Tensor& tensor) {
  const std::string text = flat_json(tensor);
  require(flat_json(tensor_from_json(parse_tensor_json(text), tensor.type())) == text, "JSON keeps every element");
  nested_json(tensor);
}

}  // namespace

void try_input(std::string_view bytes) {
  const size_t choice = take_choice(bytes, 2 + std::size(kDTypes));
  if (choice >= 2)
    return require_round_trip(tensor_from_json(parse_tensor_json(bytes), {kDTypes[choice - 2], {-1, 2}}));
  const MemoryFile file(bytes);
  if (choice == 0) return require_round_trip(read_npy(file.path()));
  for (const auto& [name, tensor] : read_safetensors(file.path()).tensors) require_round_trip(tensor);
}

}  // namespace opdock::fuzzing
