// The kit's opdock program. Without arguments it stays alive from one command to the next, since starting a GPU takes
// longer than most commands. It then reads a command as one word a line and an empty line, and ends its output with a
// line "exit status N".
#include <cstdio>
#include <iostream>
#include <string>
#include <vector>

// NOLINTBEGIN(bugprone-reserved-identifier): these are the names that the linker's --wrap=main uses.
extern "C" int __real_main(int count, char** words);

extern "C" int __wrap_main(int count, char** own_words) {
  if (count > 1) return __real_main(count, own_words);
  std::vector<std::string> command;
  for (std::string line; std::getline(std::cin, line);) {
    if (!line.empty()) {
      command.push_back(line);
      continue;
    }
    std::vector<char*> words = {own_words[0]};
    for (std::string& word : command) words.push_back(word.data());
    const int status = __real_main(static_cast<int>(words.size()), words.data());
    std::printf("\nexit status %d\n", status);
    std::fflush(stdout);
    command.clear();
  }
  return 0;
}
// NOLINTEND(bugprone-reserved-identifier)
