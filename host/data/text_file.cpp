#include "data/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <memory>

#include "core/fail.h"
#include "core/file.h"
#include "core/wording.h"
#include "model/text.h"

namespace opdock {
namespace {

constexpr size_t kLargestFile = size_t{1} << 30;
constexpr size_t kLongestLine = size_t{1} << 20;
constexpr std::string_view kMark = "\xEF\xBB\xBF";
constexpr const char* kUtf8 = "UTF-8";

// Appends as much as fits both encodings, and returns whether that was all.
bool convert(std::string_view bytes, const std::string& from, const std::string& to, std::string& converted) {
  iconv_t opened = iconv_open(to.c_str(), from.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1)
    fail("--encoding {} is not known; `iconv --list` shows those that are", in_quotes(from == kUtf8 ? to : from));
  const std::unique_ptr<void, int (*)(iconv_t)> closing(opened, iconv_close);
  converted.reserve(bytes.size());
  char* source = const_cast<char*>(bytes.data());
  // A last call, with no input, gives up the letter that some encodings hold back, and ends a shifted state.
  size_t left = bytes.size();
  for (bool flushed = false; !flushed;) {
    flushed = left == 0;
    std::array<char, 65536> piece;
    char* target = piece.data();
    size_t room = piece.size();
    const bool stuck =
        iconv(opened, flushed ? nullptr : &source, &left, &target, &room) == static_cast<size_t>(-1) && errno != E2BIG;
    converted.append(piece.data(), target);
    if (stuck) return false;
  }
  return true;
}

}  // namespace

TextFile::TextFile(const std::filesystem::path& file, std::string encoding) : encoding_(std::move(encoding)) {
  const std::string bytes = File::open(file).read_all(kLargestFile);
  hash_of_bytes_ = std::hash<std::string>()(bytes);
  // As UTF-16, iconv reads either byte order, but writes only one.
  if (lower_case(encoding_) == "utf-16" && bytes.starts_with("\xFE\xFF")) encoding_ = "UTF-16BE";
  const bool fits = convert(bytes, encoding_, kUtf8, content_);
  const size_t zero = content_.find('\0');
  if (fits && zero == std::string::npos) return;
  content_.resize(std::min(zero, content_.size()));
  int64_t number = 1;
  for_each_line([&](const Line& line) { return number = line.number + (line.end.empty() ? 0 : 1), true; });
  fail("line {}: it is not {} text; name the file's encoding with --encoding, such as latin1 or utf-16", number,
       encoding_);
}

std::string_view TextFile::text() const {
  return std::string_view(content_).substr(content_.starts_with(kMark) ? kMark.size() : 0);
}

std::string TextFile::bytes_for(std::string_view other) const {
  std::string bytes;
  if (!convert(std::string(content_.starts_with(kMark) ? kMark : "").append(other), kUtf8, encoding_, bytes))
    fail("a prediction has a character that {} lacks; convert the file to UTF-8", encoding_);
  return bytes;
}

bool TextFile::survives_writing() const {
  std::string bytes;
  return encoding_ == kUtf8 ||
         (convert(content_, kUtf8, encoding_, bytes) && std::hash<std::string>()(bytes) == hash_of_bytes_);
}

void TextFile::for_each_line(const std::function<bool(const Line&)>& visit) const {
  std::string_view rest = text();
  for (int64_t number = 1; !rest.empty(); ++number) {
    const size_t size =
        std::ranges::find_if(rest, [](char each) { return each == '\n' || each == '\r'; }) - rest.begin();
    if (size > kLongestLine)
      fail(ErrorKind::limit, "line {}: it is longer than the limit of {}", number, text_of_bytes(kLongestLine));
    const Line line{number, rest.substr(0, size), rest.substr(size, rest.substr(size).starts_with("\r\n") ? 2 : 1)};
    if (!visit(line)) return;
    rest.remove_prefix(size + line.end.size());
  }
}

void Splice::replace(std::string_view part, std::string_view replacement) {
  const size_t kept = part.data() - rest_.data();
  made_.append(rest_.substr(0, kept)).append(replacement);
  rest_.remove_prefix(kept + part.size());
}

}  // namespace opdock
