// Numbers classes or categories, each of which may be written in several ways.
#pragma once

#include "model/vocabulary.h"

namespace opdock {

class Spellings {
 public:
  /// The same for all spellings of one thing.
  using Key = std::string (*)(std::string_view text);

  /// A model of the first release may know one thing under several numbers. Each then keeps its own exact spelling.
  Spellings(const std::vector<std::string>& known, Key key) : key_(key) {
    for (const std::string& word : known) insert(word);
  }

  int32_t find(std::string_view text) const {
    if (const int32_t exact = words_.find(text); exact != Vocabulary::kUnknown) return exact;
    const int32_t key = keys_.find(key_(text));
    return key == Vocabulary::kUnknown ? key : first_with_key_[key];
  }

  /// A new thing goes by its first spelling.
  int32_t add(std::string_view text) {
    const int32_t known = find(text);
    return known == Vocabulary::kUnknown ? insert(text) : known;
  }

  std::vector<std::string> words() const { return words_.words(); }

 private:
  int32_t insert(std::string_view word) {
    const int32_t number = words_.add(word);
    if (keys_.add(key_(word)) == std::ssize(first_with_key_)) first_with_key_.push_back(number);
    return number;
  }

  Key key_;
  Vocabulary words_;
  Vocabulary keys_;
  std::vector<int32_t> first_with_key_;
};

}  // namespace opdock
