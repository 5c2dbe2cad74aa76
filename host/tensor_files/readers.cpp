#include "tensor_files/readers.h"

#include <strings.h>

#include <boost/container_hash/hash.hpp>

namespace opdock {

bool has_extension(const std::filesystem::path& file, const char* extension) {
  return strcasecmp(file.extension().c_str(), extension) == 0;
}

size_t hash_of(const Safetensors& content) {
  size_t hash = boost::hash_value(content.metadata);
  for (const auto& [name, tensor] : content.tensors) {
    boost::hash_combine(hash, name + text_of(tensor.type()));
    boost::hash_combine(hash, std::hash<std::string_view>()({static_cast<const char*>(tensor.data()), tensor.bytes()}));
  }
  return hash;
}

}  // namespace opdock
