#include "registry/scanner.h"

#include "core/fail.h"
#include "load/plugin_file.h"

namespace opdock {
namespace fs = std::filesystem;
namespace {

using namespace std::chrono_literals;

// A trial takes about 10 ms. One that takes longer than this must not hold up the other files.
constexpr auto kPatienceForTrial = 250ms;
constexpr auto kPatienceForRepeat = 1000ms;

bool is_verdict_on_bytes(ErrorKind kind) {
  return kind == ErrorKind::bad_call || kind == ErrorKind::bad_data || kind == ErrorKind::bad_file ||
         kind == ErrorKind::plugin_failure;
}

// It doubles four times: up to 4 s, and up to 32 s for a plugin that keeps a helper busy until its time limit.
std::chrono::milliseconds pause_after(int failed_attempts, bool timed_out) {
  return (timed_out ? 2000ms : 250ms) * (1 << std::min(failed_attempts, 4));
}

}  // namespace

Unsettled Scanner::scan(const SearchPath& places, const std::vector<Device>& gpus, Retry retry) {
  folders_.remove_if(
      [&](const Folder& folder) { return std::ranges::count(places, folder.place.path, &Place::path) == 0; });
  for (const Place& place : without_repeats(places)) {
    const auto known =
        std::ranges::find_if(folders_, [&](const Folder& each) { return each.place.path == place.path; });
    if (known == folders_.end()) {
      folders_.push_back({place, place.is_our_own});
    } else {
      known->place = place;
    }
  }
  Round round{gpus, retry};
  for (Folder& folder : folders_) scan_folder(folder, round);
  // A file that has gone serves until a new one has been tried, which may be its replacement.
  for (Folder& folder : folders_)
    std::erase_if(folder.entries,
                  [&](const auto& known) { return known.second.is_gone && !round.unsettled.by_trials; });
  return round.unsettled;
}

void Scanner::scan_folder(Folder& folder, Round& round) const {
  std::error_code error;
  PlaceFiles files = list_files(folder.place.path, error);
  if (is_shortage(error.value())) {  // That says nothing of the files, and must roll nothing back.
    for (const auto& [file, entry] : folder.entries) {
      if (entry.offer.state != Offer::State::no_candidate) files.try_emplace(file);
    }
  }
  for (auto& [file, entry] : folder.entries) {
    entry.is_gone = !files.contains(file);
    if (entry.is_gone) forget_attempt(entry);
  }
  for (const auto& [file, why_no_candidate] : files) {
    Entry& entry = folder.entries[file];
    if (why_no_candidate.empty()) {
      update(file, entry, folder, round);
    } else {
      forget_attempt(entry);
      entry.offer = {Offer::State::no_candidate, nullptr, why_no_candidate};
    }
  }
  folder.is_trusted = false;
}

void Scanner::forget_attempt(Entry& entry) {
  entry.stamp = {};
  entry.trial.reset();
  entry.retry_at.reset();
}

template <class Load>
void Scanner::judge(Entry& entry, const Load& load) {
  const auto refuse = [&](const Error& error) {
    entry.offer = {Offer::State::refused, nullptr, error.what(), entry.content};
    entry.timed_out = entry.trial && entry.trial->helper().ending().timed_out;
    if (is_verdict_on_bytes(error.kind())) return;
    entry.retry_at = Clock::now() + pause_after(entry.failed_attempts++, entry.timed_out);
  };
  try {
    std::shared_ptr<Plugin> plugin = load();
    if (!plugin) return;
    entry.timed_out = false;
    entry.offer = {Offer::State::passed, std::make_shared<const Build>(Build{std::move(plugin)}), {}, entry.content};
  } catch (const Error& error) {
    refuse(error);
  } catch (const std::bad_alloc&) {
    refuse({ErrorKind::out_of_memory, "there was no memory to load it"});
  }
  entry.trial.reset();
}

void Scanner::attempt(const fs::path& file, Entry& entry, PrivateCopy content, bool is_trusted, Retry retry) const {
  if (std::exchange(entry.content, entry.stamp.content_hash()) != entry.stamp.content_hash()) {
    entry.failed_attempts = 0;
    entry.timed_out = false;
  }
  const bool is_hurried = entry.timed_out && retry != Retry::due;
  entry.trial.reset();
  entry.retry_at.reset();
  judge(entry, [&]() -> std::shared_ptr<Plugin> {
    File copy = checked(std::move(content));
    if (is_trusted) return map_plugin(std::move(copy), file);
    Trial& trial = entry.trial.emplace(helper_, std::move(copy), file, entry.gpus);
    return trial.helper().ends_within(is_hurried ? kPatienceForRepeat : kPatienceForTrial) ? trial.conclude() : nullptr;
  });
  if (!is_hurried || !entry.trial) return;
  entry.trial.reset();
  entry.retry_at = Clock::now() + pause_after(entry.failed_attempts, entry.timed_out);
}

void Scanner::update(const fs::path& file, Entry& entry, const Folder& folder, Round& round) const {
  const bool is_refused = entry.offer.state == Offer::State::refused;
  const bool is_due =
      entry.retry_at && (round.retry == Retry::all || (round.retry == Retry::due && Clock::now() >= *entry.retry_at));
  const bool lost_a_gpu = is_refused && std::ranges::any_of(entry.gpus, [&](Device gpu) {
                            return std::ranges::count(round.gpus, gpu) == 0;
                          });
  if (is_due || lost_a_gpu || (entry.trial && entry.trial->helper().is_inherited())) forget_attempt(entry);

  try {
    try {
      require_not_world_writable(file, folder.place);
    } catch (const Error&) {
      forget_attempt(entry);  // The folder's mode can be mended without touching the file.
      throw;
    }
    std::optional<PrivateCopy> content;
    const FileStamp::Change change = entry.stamp.poll(file, kLargestPlugin, content);
    round.unsettled.by_writers |= change == FileStamp::Change::being_written;
    // Whoever touches a refused file, or copies it again, asks for another try.
    if (content && (change == FileStamp::Change::changed || (change == FileStamp::Change::touched && is_refused))) {
      if (change == FileStamp::Change::touched) entry.timed_out = false;
      entry.gpus = round.gpus;
      attempt(file, entry, std::move(*content), folder.is_trusted, round.retry);
    } else if (entry.trial && entry.trial->helper().ends_within(0ms)) {
      judge(entry, [&] { return entry.trial->conclude(); });
    }
  } catch (const Error& error) {
    entry.trial.reset();
    entry.offer = {Offer::State::refused, nullptr, error.what(), entry.content};
  }
  round.unsettled.by_trials |= entry.trial && !entry.timed_out;
  if (entry.offer.state == Offer::State::unfinished || entry.offer.state == Offer::State::no_candidate)
    entry.offer = {Offer::State::unfinished, nullptr,
                   entry.trial ? "it is still being tried" : "it is still being written"};
}

void Scanner::for_each_offer(const Visit& visit) const {
  for (const Folder& folder : folders_) {
    for (const auto& [file, entry] : folder.entries) visit(folder.place, file, entry.offer);
  }
}

void Scanner::doubt(const std::set<fs::path>& filenames) {
  for (Folder& folder : folders_) {
    for (auto& [file, entry] : folder.entries) {
      if (filenames.contains(file.filename())) entry.stamp.doubt();
    }
  }
}

void Scanner::abandon_trials() {
  for (Folder& folder : folders_) {
    for (auto& [file, entry] : folder.entries) {
      if (entry.trial) forget_attempt(entry);
    }
  }
}

}  // namespace opdock
