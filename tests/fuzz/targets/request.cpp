// A request to the server's routes, as its target, a line end and its body. What follows a zero byte is binary data.
#include <nlohmann/json.hpp>

#include "core/json.h"
#include "fuzzing.h"
#include "serve/routes.h"

namespace opdock::fuzzing {
namespace {

std::vector<std::filesystem::path> served_files() {
  std::vector<std::filesystem::path> files = {OPDOCK_CONFIGS "/linear_chain_crf.json",
                                              OPDOCK_CONFIGS "/huber_loss.json"};
  for (const StoredModel& stored : stored_models()) files.push_back(stored.model);
  return files;
}

}  // namespace

void try_input(std::string_view bytes) {
  static Routes routes(host(), served_files(), {.max_run_memory = 1 << 24});
  const size_t line_end = std::min(bytes.find('\n'), bytes.size());
  HttpRequest request{line_end < bytes.size() ? "POST" : "GET",
                      std::string(bytes.substr(0, line_end)),
                      {},
                      std::string(bytes.substr(line_end))};
  if (const size_t zero = request.body.find('\0'); zero != std::string::npos) {
    request.body.erase(zero, 1);
    request.headers["inference-header-content-length"] = std::to_string(zero);
  }
  const HttpResponse response = routes.answer(request, {});
  require(response.status < 500, "no request is the server's fault: " + response.body);
  if (response.headers.at("Content-Type") != "application/json") return;
  try {
    parse_json(response.body);
  } catch (const Error& error) {
    require(false, fmt::format("an answer is JSON: {}", error.what()));
  }
}

}  // namespace opdock::fuzzing
