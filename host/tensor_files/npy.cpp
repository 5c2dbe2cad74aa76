#include <array>
#include <cstring>

#include "core/file.h"
#include "core/json.h"
#include "core/wording.h"
#include "tensor_files/readers.h"

namespace opdock {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint32_t kLargestNpyHeader = 65536;

struct Header {
  TensorType type;
  bool big_endian = false;
  bool fortran_order = false;
  uint64_t data_start = 0;
};

// The header is a Python literal, which these changes make JSON.
JsonPlace parse_literal(std::string text) {
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n' || letter == 'L'; });
  constexpr std::pair<std::string_view, std::string_view> kChanges[] = {
      {"'", "\""}, {"(", "["}, {")", "]"}, {",]", "]"}, {",}", "}"}, {"True", "true"}, {"False", "false"}};
  for (const auto& [from, to] : kChanges) {
    for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at))
      text.replace(at, from.size(), to);
  }
  return JsonPlace::parse(text);
}

DType read_dtype(const JsonPlace& place) {
  constexpr std::pair<std::string_view, DType> kCodes[] = {{"f4", DType::float32}, {"f8", DType::float64},
                                                           {"f2", DType::float16}, {"i4", DType::int32},
                                                           {"i8", DType::int64},   {"b1", DType::boolean}};
  const std::string descr = place.is_string() ? place.string() : "";
  for (const auto& [code, dtype] : kCodes) {
    if (descr.find_first_of("<>|=") == 0 && descr.substr(1) == code) return dtype;
  }
  place.expected("the code of float16, float32, float64, int32, int64 or bool");
}

Header read_npy_header(const File& file) {
  std::array<char, 8> start{};
  file.read_at(0, start.data(), std::min<uint64_t>(start.size(), file.size()));
  if (!std::string_view(start.data(), start.size()).starts_with(kMagic)) fail("it is no .npy file");
  const int version = static_cast<unsigned char>(start[kMagic.size()]);
  if (version < 1 || version > 3) fail("it has .npy version {}, and only 1 to 3 are known", version);

  uint32_t length = 0;
  const size_t length_bytes = version == 1 ? 2 : 4;
  file.read_at(start.size(), &length, length_bytes);
  if (length > kLargestNpyHeader)
    fail(ErrorKind::limit, "its header has {} bytes, and the limit is {}", length, kLargestNpyHeader);
  std::string text(length, ' ');
  file.read_at(start.size() + length_bytes, text.data(), length);

  return within("its header", [&] {
    const JsonPlace root = parse_literal(text);
    Header header{{read_dtype(root["descr"]), {}},
                  root["descr"].string().starts_with('>'),
                  root["fortran_order"].boolean(),
                  start.size() + length_bytes + length};
    for (const JsonPlace& extent : root["shape"].items()) header.type.shape.push_back(extent.integer(0));
    return header;
  });
}

void swap_bytes(const Tensor& tensor) {
  auto* const bytes = static_cast<char*>(tensor.data());
  const size_t size = size_of(tensor.dtype());
  for (size_t at = 0; at < tensor.bytes(); at += size) std::reverse(bytes + at, bytes + at + size);
}

Tensor from_fortran_order(const Tensor& stored) {
  Tensor tensor(stored.type());
  const size_t size = size_of(tensor.dtype());
  for (int64_t to = 0; to < tensor.size(); ++to) {
    int64_t from = 0;
    int64_t rest = to;
    for (auto extent = tensor.shape().rbegin(); extent != tensor.shape().rend(); rest /= *extent++)
      from = from * *extent + rest % *extent;
    std::memcpy(static_cast<char*>(tensor.data()) + to * size, static_cast<const char*>(stored.data()) + from * size,
                size);
  }
  return tensor;
}

}  // namespace

Tensor npy_in(const File& file) {
  const Header header = read_npy_header(file);
  const uint64_t present = file.size() - header.data_start;
  if (present != header.type.bytes()) {
    fail("it is {}: {} needs {} bytes, but it has {}", present < header.type.bytes() ? "cut short" : "too long",
         text_of(header.type), header.type.bytes(), present);
  }
  const Tensor tensor(header.type);
  file.read_at(header.data_start, tensor.data(), tensor.bytes());
  if (header.big_endian) swap_bytes(tensor);
  return header.fortran_order ? from_fortran_order(tensor) : tensor;
}

Tensor read_npy(const std::filesystem::path& file) {
  return within_file(file, [&] { return npy_in(File::open(file)); });
}

}  // namespace opdock
