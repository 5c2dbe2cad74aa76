#include "serve/routes.h"

#include <charconv>
#include <set>
#include <sstream>

#include "core/json.h"
#include "core/wording.h"
#include "formats/schema_json.h"
#include "model/text.h"
#include "serve/kserve.h"

namespace opdock {
namespace {

constexpr int kClientClosedRequest = 499;  // As nginx counts it. It is never sent.

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = text[at];
    const char* const digits = text.data() + at + 1;
    unsigned char escaped = 0;
    if (byte == '%' && at + 2 < text.size() && std::from_chars(digits, digits + 2, escaped, 16).ptr == digits + 2) {
      byte = escaped;
      at += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

std::vector<std::string> path_of(const HttpRequest& request) {
  std::vector<std::string> parts;
  std::istringstream path(request.target.substr(0, request.target.find('?')));
  for (std::string part; std::getline(path, part, '/');) {
    if (!part.empty()) parts.push_back(percent_decoded(part));
  }
  // A proxy may send the whole URL.
  if (!request.target.starts_with('/') && parts.size() >= 2 && parts[0].ends_with(':'))
    parts.erase(parts.begin(), parts.begin() + 2);
  return parts;
}

bool is_path(std::span<const std::string> path, std::initializer_list<std::string_view> parts) {
  return std::ranges::equal(path, parts);
}

bool is_about_a_model(std::span<const std::string> path) {
  return path.size() >= 3 && path[0] == "v2" && path[1] == "models";
}

int http_status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::bad_call:
    case ErrorKind::bad_data:
    case ErrorKind::limit: return 400;
    case ErrorKind::out_of_memory: return 503;
    case ErrorKind::bad_file:  // A request names no file, so these two are about the server's own.
    case ErrorKind::not_found:
    case ErrorKind::plugin_failure:
    case ErrorKind::device_failure: break;
  }
  return 500;
}

template <class Answer>
HttpResponse answer_or_failure(const Answer& answer) {
  try {
    return answer();
  } catch (const std::bad_alloc&) {
    return HttpResponse::error(503, "the server is out of memory");
  } catch (const std::exception& error) {
    return HttpResponse::error(500, error.what());
  }
}

template <class Answer>
HttpResponse only_for(std::string_view method, const HttpRequest& request, const Answer& answer) {
  if (request.method == method || (method == "GET" && request.method == "HEAD")) return answer();
  HttpResponse refusal = HttpResponse::error(405, fmt::format("this route takes {}", method));
  refusal.headers["Allow"] = method == "GET" ? "GET, HEAD" : method;
  return refusal;
}

HttpResponse no_route() { return HttpResponse::error(404, "there is no such route; models are under /v2/models/NAME"); }

// Clients learn the names of files, but not where they lie.
std::string without_folders(std::string message, const std::set<std::string, std::greater<>>& folders) {
  for (const std::string& folder : folders) {
    for (size_t at = message.find(folder); folder.size() > 1 && at != std::string::npos; at = message.find(folder, at))
      message.erase(at, folder.size());
  }
  return message;
}

std::string folder_of(const std::filesystem::path& file) {
  return file.has_parent_path() ? (file.parent_path() / "").string() : "";
}

auto served_file(Host& host, const std::filesystem::path& file, Device device) {
  if (file.extension() == ".safetensors") return served_model(host, file, device);
  if (file.extension() == ".json") return served_pipeline(host, file, device);
  return within(
      "only a file whose name ends in .safetensors is served as a trained model, so this is read as a pipeline",
      [&] { return served_pipeline(host, file, device); });
}

}  // namespace

Routes::Routes(Host& host, const std::vector<std::filesystem::path>& pipelines, const ServeOptions& options)
    : host_(host),
      run_memory_(options.max_run_memory),
      subscription_(host.subscribe([this](const Event& event) { metrics_.count(event.kind); })) {
  for (const std::filesystem::path& file : pipelines) {
    const std::string name = file.stem();
    if (!is_utf8(name)) fail("{}: its name is not UTF-8, which JSON and the metrics need; rename it", file.string());
    if (models_.contains(name))
      fail("{}: another pipeline already has the name {}; rename one of the files", file.string(), in_quotes(name));
    models_.emplace(name, served_file(host, file, options.device));
    metrics_.add_model(name);
  }
}

// A model that has moved to another plugin, or to an edit, gets a new lane, since that may have mended it.
std::optional<std::string> Routes::lane_of(const HttpRequest& request) const {
  const std::vector<std::string> path = path_of(request);
  const bool may_infer = request.method == "POST" && is_about_a_model(path) && models_.contains(path[2]);
  if (!may_infer) return std::nullopt;
  const PipelineInfo* const plan = models_.find(path[2])->second.versions->pin()->pipeline().info().get();
  return std::to_string(reinterpret_cast<uintptr_t>(plan));
}

bool Routes::is_health_check(const HttpRequest& request) const {
  const std::vector<std::string> path = path_of(request);
  return is_path(path, {"v2", "health", "live"}) || (path.size() >= 3 && path.back() == "ready");
}

HttpResponse Routes::answer(const HttpRequest& request, const std::stop_token& client_gone) {
  return answer_or_failure([&] { return route(request, client_gone); });
}

HttpResponse Routes::route(const HttpRequest& request, const std::stop_token& client_gone) {
  const std::vector<std::string> path = path_of(request);
  const auto get = [&](const auto& answer) { return only_for("GET", request, answer); };
  if (is_about_a_model(path)) return route_model(request, path[2], std::span(path).subspan(3), client_gone);
  if (is_path(path, {"v2"})) return get([] { return HttpResponse{200, server_metadata()}; });
  if (is_path(path, {"v2", "health", "live"})) return get([] { return HttpResponse{200, R"({"live": true})"}; });
  if (is_path(path, {"v2", "health", "ready"})) return get([] { return HttpResponse{200, R"({"ready": true})"}; });
  if (is_path(path, {"plugins"})) return get([&] { return plugins(); });
  if (is_path(path, {"metrics"}))
    return get([&] {
      return HttpResponse{200, metrics_.text(), {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
    });
  return no_route();
}

HttpResponse Routes::route_model(const HttpRequest& request, const std::string& name, std::span<const std::string> rest,
                                 const std::stop_token& client_gone) {
  const auto found = models_.find(name);
  if (found == models_.end())
    return HttpResponse::error(
        404, fmt::format("there is no model {}{}", in_quotes(name), suggestion(name, keys_of(models_))));
  const std::shared_ptr<const Served> served = found->second.versions->pin();
  if (rest.size() >= 2 && rest[0] == "versions") {
    if (rest[1] != "1")
      return HttpResponse::error(404, R"(a model has only the version "1"; its ops have versions of their own)");
    rest = rest.subspan(2);
  }
  if (rest.empty())
    return only_for("GET", request, [&] {
      return HttpResponse{200, model_metadata(name, served->signature(), *served->pipeline().info())};
    });
  if (is_path(rest, {"ready"}))
    return only_for("GET", request, [&] {
      return HttpResponse{200, fmt::format(R"({{"name": {}, "ready": true}})", json_string(name))};
    });
  if (!is_path(rest, {"infer"})) return no_route();
  return only_for("POST", request, [&] {
    const auto start = std::chrono::steady_clock::now();
    HttpResponse response = answer_or_failure([&] { return infer(request, name, *served, client_gone); });
    metrics_.count_inference(name, client_gone.stop_requested() ? kClientClosedRequest : response.status,
                             std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    return response;
  });
}

HttpResponse Routes::infer(const HttpRequest& request, const std::string& name, const Served& served,
                           const std::stop_token& client_gone) {
  const auto encoding = request.headers.find("content-encoding");
  if (encoding != request.headers.end() && encoding->second != "identity")
    return HttpResponse::error(415, "compressed bodies are not supported");

  Session session = served.borrow_session(run_memory_);
  HttpResponse response;
  try {
    const InferenceRequest inference =
        read_inference_request(request, [&](const std::string& input) { return served.declares(input); });
    session.cancel_on(client_gone);
    const InferenceResult result = served.infer(inference, session, [&](const Pipeline& further) {
      Session opened(further);
      opened.limit_memory(run_memory_);
      opened.cancel_on(client_gone);
      return opened;
    });
    const std::shared_ptr<const PipelineInfo> pipeline = session.info();
    response = inference_response(name, inference, *pipeline, result);
  } catch (const Error& error) {
    response = HttpResponse::error(http_status_of(error.kind()),
                                   without_folders(error.what(), {folder_of(session.info()->source)}));
    if (error.kind() == ErrorKind::out_of_memory) return response;  // The session gives its memory back.
  }
  served.give_back(std::move(session));
  return response;
}

HttpResponse Routes::plugins() {
  std::vector<PluginFile> files = host_.plugin_files();
  std::set<std::string, std::greater<>> folders;  // A folder comes before its parent.
  for (const PluginFile& found : files) folders.insert({folder_of(found.file), folder_of(found.file.parent_path())});
  for (const auto& [name, model] : models_) folders.insert(folder_of(model.versions->pin()->pipeline().info()->source));
  for (PluginFile& found : files) {
    found = {found.file.filename(), found.plugin, without_folders(found.skipped, folders),
             without_folders(found.last_rejection, folders)};
  }
  return {200, plugin_files_json(files)};
}

}  // namespace opdock
