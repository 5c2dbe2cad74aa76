// Numbers distinct strings from 0, in the order that they are added.
#pragma once

#include <opdock/tensor.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace opdock {

class Vocabulary {
 public:
  static constexpr int32_t kUnknown = -1;

  Vocabulary();
  explicit Vocabulary(const std::vector<std::string>& words);
  Vocabulary(Vocabulary&&) noexcept;
  Vocabulary& operator=(Vocabulary&&) noexcept;
  ~Vocabulary();

  /// Refuses a word with a NUL.
  int32_t add(std::string_view word);
  int32_t find(std::string_view word) const;
  int32_t size() const;
  std::string_view operator[](int32_t number) const;
  std::vector<std::string> words() const;
  /// With only the words whose flag is set.
  Vocabulary part(const std::vector<bool>& is_kept) const;

  /// As int32 elements: each word's bytes and a NUL, and then bytes of 1 to fill the last element.
  Tensor packed() const;
  static Vocabulary unpack(const Tensor& packed);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace opdock
