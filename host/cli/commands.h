// What each subcommand does, once its arguments are parsed. A failure is an exception.
#pragma once

#include <opdock/host.h>
#include <opdock/serve.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace opdock::cli {

struct NamedFile {
  std::string name;
  std::string file;
};

struct RunArguments {
  std::string pipeline;
  std::string inputs;
  std::vector<NamedFile> named_inputs;
  std::string output;
  std::string device = "cpu";
};

struct ModelArguments {
  std::string model;  ///< For training, its config.
  std::map<std::string, std::filesystem::path> splits;
  std::vector<std::pair<std::string, std::string>> settings;
  std::string file;
  std::string output;
  std::string encoding = "UTF-8";
  std::optional<uint64_t> seed;
  bool with_probabilities = false;
  bool as_spans = false;
};

/// Where a program that was copied out of its build finds that build's plugins.
std::filesystem::path home_of_build();

void list(const HostOptions& options, bool json);
void describe(const HostOptions& options, const std::string& op, const std::string& version, bool json);
void describe_model(const HostOptions& options, const std::string& file, int64_t strongest, bool json);
void run(const HostOptions& options, const RunArguments& arguments);
void bench(const HostOptions& options, const RunArguments& arguments, double seconds, bool json);
void serve(const HostOptions& options, const std::vector<std::filesystem::path>& pipelines, const ServeOptions& serving,
           bool watch);
void train(const HostOptions& options, const ModelArguments& arguments, bool json);
void predict(const HostOptions& options, const ModelArguments& arguments, bool json);
void new_plugin(const HostOptions& options, const std::string& name, const std::string& kind);
/// Returns whether nothing failed.
bool check_plugin(const HostOptions& options, const std::string& plugin, const std::string& against, bool json);

}  // namespace opdock::cli
