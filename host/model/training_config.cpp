#include "model/training_config.h"

#include <nlohmann/json.hpp>

#include "core/file.h"
#include "core/wording.h"
#include "model/text.h"
#include "pipeline/config.h"

namespace opdock {
namespace fs = std::filesystem;
namespace {

std::vector<std::string> templates_in(const fs::path& file) {
  const std::string content = File::open(file).read_all(kLargestConfig);
  const std::string_view text = std::string_view(content).substr(content.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  std::vector<std::string> templates;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find_first_of("\r\n", begin), text.size());
    const std::string_view line = trimmed(text.substr(begin, end - begin));
    if (line.empty() || line.starts_with('#')) continue;
    if (!is_utf8(templates.emplace_back(line)) || line.find('\0') != std::string_view::npos)
      fail("it is not UTF-8 text");
  }
  return templates;
}

}  // namespace

fs::path find_training_config(const fs::path& file_or_preset, const fs::path& home) {
  std::error_code missing;
  const bool is_file = fs::exists(file_or_preset, missing) && !fs::is_directory(file_or_preset, missing);
  if (is_file || !is_identifier(file_or_preset.string())) return file_or_preset;
  std::vector<std::string> presets;
  for (const fs::directory_entry& entry : fs::directory_iterator(home / "presets", missing)) {
    if (entry.path().extension() != ".json") continue;
    if (presets.emplace_back(entry.path().stem()) == lower_case(file_or_preset.string())) return entry.path();
  }
  std::ranges::sort(presets);
  fail(ErrorKind::not_found, "{} is neither a file nor a preset{}", in_quotes(file_or_preset.string()),
       suggestion(file_or_preset.string(), presets));
}

Json read_training_config(const fs::path& file) {
  return within_file(file, [&] {
    Json config = parse_json(File::open(file).read_all(kLargestConfig));
    read_template_files(config, file.parent_path());
    return config;
  });
}

void read_template_files(Json& config, const fs::path& folder) {
  if (!config.contains("train") || !config["train"].contains("feed")) return;
  for (Json& feed : config["train"]["feed"]) {
    if (!feed.contains("templates") || !feed["templates"].is_string()) continue;
    const fs::path file = folder / feed["templates"].get<std::string>();
    feed["templates"] = within_file(file, [&] { return templates_in(file); });
  }
}

void change_setting(Json& config, std::string_view key, Json value) {
  const std::string path = fmt::format("train.{}", key.substr(key.starts_with("train.") ? 6 : 0));
  Json* owner = &config;
  for (size_t begin = 0, end = 0, depth = 0;; begin = end + 1) {
    if (++depth > kDeepestJson) fail("cannot set {}: it is too deep", in_quotes(key));
    if (!owner->is_object() && !owner->is_null())
      fail("cannot set {}: {} has no keys", in_quotes(key), begin == 0 ? "the config" : path.substr(0, begin - 1));
    end = path.find('.', begin);
    const std::string name = path.substr(begin, end - begin);
    if (end != std::string::npos) {
      owner = &(*owner)[name];
      continue;
    }
    (*owner)[name] = std::move(value);
    if ((*owner)[name].is_null()) owner->erase(name);
    return;
  }
}

}  // namespace opdock
