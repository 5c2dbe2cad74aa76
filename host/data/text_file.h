// A text file as UTF-8, and its lines.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace opdock {

class TextFile {
 public:
  /// `encoding` is a name that iconv knows.
  TextFile(const std::filesystem::path& file, std::string encoding);

  /// Without a byte-order mark.
  std::string_view text() const;
  /// Other text, with this file's encoding and byte-order mark.
  std::string bytes_for(std::string_view other) const;
  /// Whether its own text gives its own bytes again. A few encodings can spell one text in several ways.
  bool survives_writing() const;

  struct Line {
    int64_t number;
    std::string_view text;
    std::string_view end;  ///< LF, CRLF or CR; or nothing, for the last.
  };
  /// Stops when `visit` returns false.
  void for_each_line(const std::function<bool(const Line&)>& visit) const;

 private:
  std::string encoding_;
  std::string content_;
  size_t hash_of_bytes_ = 0;
};

/// A copy of some text with changes, which are made from its start to its end.
class Splice {
 public:
  explicit Splice(std::string_view text) : rest_(text) {}

  /// `part` is a view into the text.
  void replace(std::string_view part, std::string_view replacement);
  void insert_after(std::string_view part, std::string_view addition) { replace(part.substr(part.size()), addition); }
  std::string finish() { return std::move(made_.append(rest_)); }

 private:
  std::string_view rest_;
  std::string made_;
};

}  // namespace opdock
