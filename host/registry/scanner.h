// Knows what each file on the search paths holds now, and whether that passes its trial. It judges a file alone;
// admission.h judges it beside the others.
#pragma once

#include <list>
#include <set>

#include "call/plugin.h"
#include "load/trial.h"
#include "registry/file_stamp.h"
#include "registry/search_path.h"

namespace opdock {

/// The registry's one hold on a plugin, so that any other owner is a user.
struct Build {
  std::shared_ptr<Plugin> plugin;

  const PluginSchema& schema() const { return plugin->schema(); }
  bool is_in_use() const { return plugin.use_count() > 1; }
};

/// The last verdict on a file.
struct Offer {
  enum class State {
    no_candidate,  ///< Such as a file that is hidden.
    unfinished,    ///< It is still being written or tried, and has no earlier verdict.
    refused,
    passed,
  };

  State state = State::unfinished;
  std::shared_ptr<const Build> build{};  ///< If it passed.
  std::string reason{};                  ///< If it did not.
  size_t content = 0;                    ///< A hash of the bytes that were judged.
};

/// Which refusals to try again, of those that were no verdict on the file's own bytes.
enum class Retry {
  none,
  due,  ///< Those whose pause is over. A repeated trial that is slow holds nobody up.
  all,  ///< For a caller who waits. A file that ran out of time before gets only a second.
};

struct Unsettled {
  bool by_writers = false;
  bool by_trials = false;
};

/// One thread at a time may use it.
class Scanner {
 public:
  using Visit = std::function<void(const Place&, const std::filesystem::path& file, const Offer&)>;

  explicit Scanner(Helper helper) : helper_(std::move(helper)) {}

  /// Brings these places up to date, and forgets all others. A slow trial goes on beside later scans. A new plugin's
  /// CUDA examples must pass on `gpus`.
  Unsettled scan(const SearchPath& places, const std::vector<Device>& gpus, Retry retry);
  /// In the order in which the places were first named.
  void for_each_offer(const Visit& visit) const;

  /// Makes the next scan compare the content of files of these names, whatever their timestamps say.
  void doubt(const std::set<std::filesystem::path>& filenames);
  /// Ends the trials that are running. The next scan starts them again.
  void abandon_trials();

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    FileStamp stamp;
    Offer offer;
    std::optional<Trial> trial;
    size_t content = 0;  // Of the last attempt, as are the GPUs.
    std::vector<Device> gpus;
    int failed_attempts = 0;
    bool timed_out = false;
    std::optional<Clock::time_point> retry_at;
    bool is_gone = false;
  };
  struct Folder {
    Place place;
    bool is_trusted;
    std::map<std::filesystem::path, Entry> entries{};
  };
  struct Round {
    const std::vector<Device>& gpus;
    Retry retry;
    Unsettled unsettled{};
  };

  void scan_folder(Folder& folder, Round& round) const;
  void update(const std::filesystem::path& file, Entry& entry, const Folder& folder, Round& round) const;
  void attempt(const std::filesystem::path& file, Entry& entry, PrivateCopy content, bool is_trusted,
               Retry retry) const;
  static void forget_attempt(Entry& entry);
  template <class Load>
  static void judge(Entry& entry, const Load& load);

  Helper helper_;
  std::list<Folder> folders_;
};

}  // namespace opdock
