// What a host tells its listeners.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace opdock {

struct Event {
  enum class Kind {
    loaded,       ///< A plugin file passed its checks.
    rejected,     ///< A plugin, an edit, new weights or a model did not, and nothing changed.
    removed,      ///< A loaded plugin's file is gone.
    swapped,      ///< A pipeline or a model moved to a newer plugin, to new weights, or to its new file.
    rolled_back,  ///< A pipeline moved to the best version that remains.
    unloaded,     ///< A plugin's last call ended, and its code is unmapped.
  };

  Kind kind{};
  std::filesystem::path file;  ///< The plugin's, the pipeline's or the model's.
  std::string message;

  /// One line.
  std::string text() const;
};

std::string_view name_of(Event::Kind kind);

}  // namespace opdock
