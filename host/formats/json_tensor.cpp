#include "formats/json_tensor.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace opdock {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Reader {
 public:
  Reader(const JsonPlace& root, const TensorType& declared, Null null)
      : root_(root), dtype_(declared.dtype), null_(null) {
    const Json* level = &root.json();
    for (; level->is_array() && !level->empty(); level = &level->front()) shape_.push_back(std::ssize(*level));
    if (!level->is_array()) return;
    shape_.push_back(0);
    while (shape_.size() < declared.shape.size()) shape_.push_back(std::max<int64_t>(declared.shape[shape_.size()], 0));
  }

  Tensor read() {
    walk(root_.json());
    return within(root_.path(), [&] {
      const Tensor exact = is_floating(dtype_) ? Tensor::of(shape_, reals_) : Tensor::of(shape_, integers_);
      Tensor tensor = exact.as(dtype_);
      if (is_floating(dtype_) && dtype_ != DType::float64) require_no_overflow(tensor);
      return tensor;
    });
  }

 private:
  // Paths are made only for an error, since a tensor may have millions of elements.
  [[noreturn]] void expected(std::string_view what) const {
    JsonPlace place = root_;
    for (const size_t index : position_) place = place.item(index);
    place.expected(what);
  }

  void walk(const Json& value) {
    const size_t axis = position_.size();
    if (axis == shape_.size())
      return is_floating(dtype_) ? reals_.push_back(real(value)) : integers_.push_back(integer(value));
    if (!value.is_array() || std::ssize(value) != shape_[axis])
      expected(fmt::format("a list of {}, like the first", shape_[axis]));
    position_.push_back(0);
    for (const Json& item : value) {
      walk(item);
      ++position_.back();
    }
    position_.pop_back();
  }

  double real(const Json& value) const {
    if (value.is_number()) return value.get<double>();
    if (value == "NaN" || (value.is_null() && null_ == Null::is_nan)) return std::numeric_limits<double>::quiet_NaN();
    if (value == "Infinity") return kInfinity;
    if (value == "-Infinity") return -kInfinity;
    expected(R"(a number, "NaN", "Infinity" or "-Infinity")");
  }

  int64_t integer(const Json& value) const {
    if (dtype_ == DType::boolean) {
      if (value == true || value == 1) return 1;
      if (value == false || value == 0) return 0;
      expected("true or false");
    }
    const bool is_whole = value.is_number_float() && std::abs(value.get<double>()) <= 0x1p53 &&
                          std::trunc(value.get<double>()) == value.get<double>();
    const bool fits = value.is_number_integer() && (!value.is_number_unsigned() || value.get<uint64_t>() <= INT64_MAX);
    if (!fits && !is_whole) expected("an integer");
    return value.get<int64_t>();
  }

  void require_no_overflow(const Tensor& tensor) const {
    const std::vector<double> rounded = tensor.to_doubles();
    for (size_t at = 0; at < rounded.size(); ++at) {
      if (std::isinf(rounded[at]) && !std::isinf(reals_[at]))
        fail("element {} is {}, which {} cannot hold", at, reals_[at], name_of(dtype_));
    }
  }

  const JsonPlace& root_;
  DType dtype_;
  Null null_;
  Shape shape_;
  std::vector<size_t> position_;
  std::vector<double> reals_;
  std::vector<int64_t> integers_;
};

class Writer {
 public:
  explicit Writer(const Tensor& tensor)
      : dtype_(tensor.dtype()), elements_(tensor.to(kCpu).as(is_floating(dtype_) ? DType::float64 : DType::int64)) {}

  std::string write(const Shape& shape) {
    constexpr int64_t kMostEmptyLists = int64_t{1} << 22;
    const Shape outer(shape.begin(), std::ranges::find(shape, 0));
    if (outer != shape && TensorType{dtype_, outer}.size() > kMostEmptyLists)
      fail(ErrorKind::limit, "as JSON, the shape {} has more empty lists than the limit of {}", text_of(shape),
           kMostEmptyLists);
    write_axes(shape);
    return std::move(text_);
  }

 private:
  void write_axes(std::span<const int64_t> shape) {
    if (shape.empty()) return write_element(next_++);
    text_ += '[';
    for (int64_t index = 0; index < shape[0]; ++index) {
      if (index > 0) text_ += ", ";
      write_axes(shape.subspan(1));
    }
    text_ += ']';
  }

  void write_element(size_t at) {
    const auto append = [this](auto value) { fmt::format_to(std::back_inserter(text_), "{}", value); };
    if (dtype_ == DType::boolean) return append(elements_.elements<int64_t>()[at] != 0);
    if (!is_floating(dtype_)) return append(elements_.elements<int64_t>()[at]);
    const double value = elements_.elements<double>()[at];
    if (std::isnan(value)) return append(R"("NaN")");
    if (std::isinf(value)) return append(value > 0 ? R"("Infinity")" : R"("-Infinity")");
    const size_t start = text_.size();
    dtype_ == DType::float64 ? append(value) : append(static_cast<float>(value));
    if (text_.find_first_of(".e", start) == std::string::npos) text_ += ".0";
  }

  DType dtype_;
  Tensor elements_;
  size_t next_ = 0;
  std::string text_;
};

// The length of the string, comment or single character at the start of `text`.
size_t token_length(std::string_view text) {
  size_t end = 0;
  if (text.starts_with("//")) end = text.find('\n');
  if (text.starts_with("/*")) end = text.find("*/", 2);
  if (text.starts_with('"')) {
    for (end = 1; end < text.size() && text[end] != '"';) end += text[end] == '\\' ? 2 : 1;
  }
  return std::min(end, text.size() - 1) + 1;
}

std::string with_words_quoted(std::string_view text) {
  constexpr std::string_view kWords[] = {"NaN", "Infinity", "-Infinity"};
  std::string quoted;
  while (!text.empty()) {
    const auto* word = std::ranges::find_if(kWords, [&](std::string_view each) { return text.starts_with(each); });
    const size_t length = word == std::end(kWords) ? token_length(text) : word->size();
    const std::string_view quote = word == std::end(kWords) ? "" : "\"";
    quoted.append(quote).append(text.substr(0, length)).append(quote);
    text.remove_prefix(length);
  }
  return quoted;
}

}  // namespace

JsonPlace parse_tensor_json(std::string_view text) {
  const bool has_words = text.find("NaN") != std::string_view::npos || text.find("Infinity") != std::string_view::npos;
  return has_words ? JsonPlace::parse(with_words_quoted(text)) : JsonPlace::parse(text);
}

Tensor tensor_from_json(const JsonPlace& place, const TensorType& declared, Null null) {
  return Reader(place, declared, null).read();
}

std::string nested_json(const Tensor& tensor) { return Writer(tensor).write(tensor.shape()); }
std::string flat_json(const Tensor& tensor) { return Writer(tensor).write({tensor.size()}); }

}  // namespace opdock
