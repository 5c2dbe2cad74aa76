#include <bit>
#include <nlohmann/json.hpp>

#include "core/json.h"
#include "core/whole_file.h"
#include "core/wording.h"
#include "tensor_files/readers.h"

namespace opdock {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kLargestHeader = 100'000'000;  // The format's own limit.
constexpr const char* kMetadata = "__metadata__";
const std::vector<std::string> kDTypeCodes = {"F32", "F64", "F16", "BF16", "I32", "I64", "BOOL"};  // As kDTypes.

struct Span {
  uint64_t begin;
  uint64_t end;
  auto operator<=>(const Span&) const = default;
};

std::string read_header(const File& file) {
  std::array<char, sizeof(uint64_t) + 1> start{};
  if (file.size() < start.size()) fail("it is no safetensors file: it has only {} bytes", file.size());
  file.read_at(0, start.data(), start.size());
  if (std::string_view(start.data(), start.size()).starts_with("\x93NUMPY"))
    fail("it is a .npy file; give it as --input NAME=FILE");
  uint64_t length = 0;
  file.read_at(0, &length, sizeof length);
  if (start.back() != '{' || length >> 40 != 0) fail("it is no safetensors file, and its name does not end in .json");
  if (length > kLargestHeader)
    fail(ErrorKind::limit, "its header has {} bytes, and the limit is {}", length, kLargestHeader);
  if (length > file.size() - sizeof length) fail("it is cut short: its header alone should have {} bytes", length);
  std::string header(length, ' ');
  file.read_at(sizeof length, header.data(), length);
  return header;
}

Span read_span(const JsonPlace& entry, uint64_t data_bytes) {
  const JsonPlace place = entry["data_offsets"];
  const std::vector<JsonPlace> offsets = place.items(kMostAxes);
  if (offsets.size() != 2) place.expected("two offsets");
  const int64_t begin = offsets[0].integer(0);
  const Span span{static_cast<uint64_t>(begin), static_cast<uint64_t>(offsets[1].integer(begin))};
  if (span.end > data_bytes)
    place.refuse("the file is cut short: this tensor lacks its last {} bytes",
                 span.end - std::max(span.begin, data_bytes));
  return span;
}

TensorType read_type(const JsonPlace& entry) {
  const JsonPlace dtype = entry["dtype"];
  const auto code = std::ranges::find(kDTypeCodes, dtype.string());
  if (code == kDTypeCodes.end()) dtype.expected(listed(kDTypeCodes, "or"));
  TensorType type{kDTypes[code - kDTypeCodes.begin()], {}};
  for (const JsonPlace& extent : entry["shape"].items()) type.shape.push_back(extent.integer(0));
  return type;
}

// This also keeps a small file from filling the memory, by naming the same bytes many times.
void require_tiling(std::vector<Span> spans, uint64_t data_bytes) {
  std::ranges::sort(spans);
  spans.push_back({data_bytes, data_bytes});
  uint64_t end = 0;
  for (const Span& span : spans) {
    if (span.begin != end)
      fail("it is damaged: its tensors {} at byte {} of the data", span.begin < end ? "overlap" : "leave a gap",
           std::min(end, span.begin));
    end = span.end;
  }
}

}  // namespace

Safetensors safetensors_in(const File& file, const IsWanted& wanted) {
  const std::string text = read_header(file);
  const uint64_t data_start = sizeof(uint64_t) + text.size();
  const uint64_t data_bytes = file.size() - data_start;
  const auto entries = within("its header", [&] { return JsonPlace::parse(text).members(); });

  std::vector<Span> spans;
  for (const auto& [name, entry] : entries) {
    if (name != kMetadata) spans.push_back(read_span(entry, data_bytes));
  }
  require_tiling(spans, data_bytes);

  Safetensors content;
  for (const auto& [name, entry] : entries) {
    if (name == kMetadata && !entry.is_null()) {
      for (const auto& [key, value] : entry.members()) content.metadata[key] = value.string();
    }
    if (name == kMetadata || !wanted(name)) continue;
    const TensorType type = read_type(entry);
    const Span span = read_span(entry, data_bytes);
    const size_t bytes = within(entry.path(), [&] { return type.bytes(); });
    if (bytes != span.end - span.begin)
      entry.refuse("{} needs {} bytes, but it has {}", text_of(type), bytes, span.end - span.begin);
    const Tensor& tensor = content.tensors[name] = Tensor(type);
    file.read_at(data_start + span.begin, tensor.data(), bytes);
  }
  return content;
}

Safetensors read_safetensors(const std::filesystem::path& file) {
  return within_file(file, [&] { return safetensors_in(File::open(file), [](const std::string&) { return true; }); });
}

void write_safetensors(const std::filesystem::path& file, const Safetensors& content) {
  if (content.tensors.contains(kMetadata)) fail("{}: no tensor may be named {}", file.string(), kMetadata);
  // Widest first, so that every tensor is aligned for a reader that maps the file.
  std::vector<std::pair<std::string, Tensor>> tensors(content.tensors.begin(), content.tensors.end());
  std::ranges::stable_sort(tensors, std::greater(), [](const auto& entry) { return size_of(entry.second.dtype()); });

  Json header = Json::object();
  if (!content.metadata.empty()) header[kMetadata] = content.metadata;
  uint64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    header[name] = {{"dtype", kDTypeCodes[static_cast<int>(tensor.dtype()) - 1]},
                    {"shape", tensor.shape()},
                    {"data_offsets", {offset, offset + tensor.bytes()}}};
    offset += tensor.bytes();
  }
  std::string text = dump_json(header);
  text.append(-text.size() % sizeof(uint64_t), ' ');
  const uint64_t length = text.size();
  if (length > kLargestHeader)
    fail(ErrorKind::limit, "{}: its header would have {} bytes, and the limit is {}", file.string(), length,
         kLargestHeader);

  write_whole_file(file, [&](const File& to) {
    to.write({reinterpret_cast<const char*>(&length), sizeof length});
    to.write(text);
    for (const auto& [name, tensor] : tensors)
      to.write({static_cast<const char*>(tensor.to(kCpu).data()), tensor.bytes()});
  });
}

}  // namespace opdock
