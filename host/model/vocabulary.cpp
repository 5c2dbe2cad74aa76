#include "model/vocabulary.h"

#include <tsl/robin_set.h>

#include "core/fail.h"

namespace opdock {
namespace {

constexpr char kFiller = 1;

// Millions of features are usual, so the words lie end to end, and the hash table holds only their numbers.
struct Words {
  std::string bytes;
  std::vector<size_t> starts = {0};

  std::string_view text(int32_t number) const {
    return {bytes.data() + starts[number], starts[number + 1] - starts[number] - 1};
  }
  static std::string_view text(std::string_view word) { return word; }
};

struct Hash {
  const Words* words;
  size_t operator()(auto word) const { return std::hash<std::string_view>()(words->text(word)); }
};

struct Equal {
  using is_transparent = void;
  const Words* words;
  bool operator()(auto a, auto b) const { return words->text(a) == words->text(b); }
};

}  // namespace

struct Vocabulary::State {
  Words words;
  tsl::robin_set<int32_t, Hash, Equal, std::allocator<int32_t>, /*StoreHash=*/true> numbers{0, Hash{&words},
                                                                                            Equal{&words}};
};

Vocabulary::Vocabulary() : state_(std::make_unique<State>()) { state_->numbers.max_load_factor(0.75F); }
Vocabulary::Vocabulary(const std::vector<std::string>& words) : Vocabulary() {
  for (const std::string& word : words) add(word);
}
Vocabulary::Vocabulary(Vocabulary&&) noexcept = default;
Vocabulary& Vocabulary::operator=(Vocabulary&&) noexcept = default;
Vocabulary::~Vocabulary() = default;

int32_t Vocabulary::add(std::string_view word) {
  if (const int32_t known = find(word); known != kUnknown) return known;
  const int32_t number = size();
  if (number == INT32_MAX) fail(ErrorKind::limit, "there are more distinct values than the limit of {}", INT32_MAX);
  if (word.find('\0') != std::string_view::npos) fail("{} holds a NUL, which no model can store", in_quotes(word));
  Words& words = state_->words;
  words.bytes.append(word).push_back('\0');
  words.starts.push_back(words.bytes.size());
  state_->numbers.insert(number);
  return number;
}

int32_t Vocabulary::find(std::string_view word) const {
  const auto found = state_->numbers.find(word);
  return found == state_->numbers.end() ? kUnknown : *found;
}

int32_t Vocabulary::size() const { return static_cast<int32_t>(state_->words.starts.size() - 1); }

std::string_view Vocabulary::operator[](int32_t number) const { return state_->words.text(number); }

std::vector<std::string> Vocabulary::words() const {
  std::vector<std::string> all(size());
  for (int32_t number = 0; number < size(); ++number) all[number] = (*this)[number];
  return all;
}

Vocabulary Vocabulary::part(const std::vector<bool>& is_kept) const {
  Vocabulary kept;
  for (int32_t number = 0; number < size(); ++number) {
    if (is_kept[number]) kept.add((*this)[number]);
  }
  return kept;
}

Tensor Vocabulary::packed() const {
  const std::string& bytes = state_->words.bytes;
  Tensor tensor({DType::int32, {(std::ssize(bytes) + 3) / 4}});
  char* const first = static_cast<char*>(tensor.data());
  std::fill(std::ranges::copy(bytes, first).out, first + tensor.bytes(), kFiller);
  return tensor;
}

Vocabulary Vocabulary::unpack(const Tensor& packed) {
  Vocabulary vocabulary;
  std::string_view bytes(static_cast<const char*>(packed.data()), packed.bytes());
  for (size_t end = bytes.find('\0'); end != std::string_view::npos; end = bytes.find('\0')) {
    const int32_t expected = vocabulary.size();
    if (vocabulary.add(bytes.substr(0, end)) != expected) fail("it is damaged: a vocabulary has a word twice");
    bytes.remove_prefix(end + 1);
  }
  return vocabulary;
}

}  // namespace opdock
