// Parses the command line. This is the only file with CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "cli/commands.h"
#include "core/fail.h"
#include "core/thread_pool.h"
#include "registry/home.h"

namespace opdock::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

std::string why_no_device(const std::string& name) {
  try {
    Device::named(name);
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

std::string why_no_named_file(const std::string& text) {
  const size_t sign = text.find('=');
  return sign == 0 || sign >= text.size() - 1 ? "expected NAME=FILE, but got " + text : "";
}

std::vector<NamedFile> named_files(const std::vector<std::string>& texts) {
  std::vector<NamedFile> files;
  for (const std::string& text : texts) {
    const size_t sign = text.find('=');
    files.push_back({text.substr(0, sign), text.substr(sign + 1)});
  }
  return files;
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "opdock " OPDOCK_VERSION);
    app_.add_flag_callback(
        "--prefix",
        [this] {
          const bool is_installed = host_.home.filename() == "opdock" && host_.home.parent_path().filename() == "lib";
          if (!is_installed) fail("this opdock is in its build folder; install it with cmake --install");
          fmt::print("{}\n", host_.home.parent_path().parent_path().string());
          throw CLI::Success();
        },
        "Print the folder that opdock is installed in, for CMAKE_PREFIX_PATH");
    app_.footer("Example:\n  opdock run pipeline.json --inputs batch.safetensors");
    app_.require_subcommand(0, 1);
    add_list();
    add_describe();
    add_run();
    add_bench();
    add_serve();
    add_new();
    add_check();
    add_train();
    add_predict();
  }

  int run(int count, char** words) {
    try {
      app_.parse(count, words);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kWrongUsage;
    }
    if (!app_.get_subcommands().empty()) return passed_ ? 0 : kFailure;
    std::fputs(app_.help().c_str(), stderr);
    return kWrongUsage;
  }

 private:
  CLI::App& add_command(const char* name, const char* summary, const std::string& example,
                        std::function<void()> action) {
    return *app_.add_subcommand(name, summary)->footer("Example:\n  " + example)->callback(std::move(action));
  }

  void add_plugin_options(CLI::App& command) {
    command.add_option("--plugins", host_.plugins, "A folder or file of plugins; may be repeated")
        ->type_name("DIR")
        ->allow_extra_args(false);
    command.add_flag("--allow-world-writable-plugins", host_.allow_world_writable_plugins,
                     "Load plugins that every user could change");
  }

  void add_running_options(CLI::App& command) {
    add_plugin_options(command);
    command.add_option("--device", run_.device, "cpu (the default), cuda or cuda:N")
        ->type_name("DEVICE")
        ->check(why_no_device);
    add_threads_option(command);
  }

  void add_model_options(CLI::App& command) {
    command.add_option("--encoding", model_.encoding, "Of the data, such as latin1 or utf-16")->capture_default_str();
    add_plugin_options(command);
    add_threads_option(command);
  }

  void add_threads_option(CLI::App& command) {
    command.add_option("--threads", host_.threads, "CPU threads; by default, one for each core")
        ->check(CLI::Range(1, kMostThreads));
  }

  void add_input_options(CLI::App& command) {
    command.add_option("pipeline", run_.pipeline, "The pipeline's JSON file")->type_name("FILE")->required();
    command.add_option("--inputs", run_.inputs, "A safetensors or .json file of inputs")->type_name("FILE");
    command
        .add_option_function<std::vector<std::string>>(
            "--input", [this](const auto& given) { run_.named_inputs = named_files(given); },
            "One input from a .npy file; may be repeated")
        ->type_name("NAME=FILE")
        ->allow_extra_args(false)
        ->check(why_no_named_file);
    add_running_options(command);
  }

  void add_json_flag(CLI::App& command) { command.add_flag("--json", json_, "Print JSON"); }

  void add_list() {
    CLI::App& command = add_command("list", "List the plugins, and each file that was skipped",
                                    "opdock list --plugins my_plugins", [this] { list(host_, json_); });
    add_plugin_options(command);
    add_json_flag(command);
  }

  // A file may have a name that an op could have too, and then the op comes first.
  void describe_op_or_model() const {
    try {
      if (!strongest_ && name_.find_first_of("./") == std::string::npos) return describe(host_, name_, version_, json_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found || !std::filesystem::is_regular_file(name_)) throw;
    }
    if (!version_.empty())
      throw CLI::ValidationError("--version", "it is for an op, but " + name_ + " is a model's file");
    if (strongest_ && !std::filesystem::exists(name_))
      throw CLI::ValidationError("--strongest", "it is for a model, but there is no file " + name_);
    describe_model(host_, name_, strongest_.value_or(20), json_);
  }

  void add_describe() {
    CLI::App& command = add_command("describe", "Show an op's ports and examples, or what a model reads and has learnt",
                                    "opdock describe OP --json", [this] { describe_op_or_model(); });
    command.add_option("op", name_, "The op's name, as list shows it; or a model's file")->required();
    command
        .add_option("--strongest", strongest_, "How many of a model's features and transitions to show; by default, 20")
        ->check(CLI::NonNegativeNumber.description(""));
    command.add_option("--version", version_, "Such as 1 or 1.2; by default, the newest");
    add_plugin_options(command);
    add_json_flag(command);
  }

  void add_run() {
    CLI::App& command = add_command("run", "Run a pipeline once",
                                    "opdock run pipeline.json --inputs batch.safetensors --output result.json",
                                    [this] { cli::run(host_, run_); });
    add_input_options(command);
    command
        .add_option("--output", run_.output, "A safetensors or .json file to write; without it, a summary is printed")
        ->type_name("FILE");
  }

  void add_bench() {
    CLI::App& command = add_command("bench", "Time repeated runs of a pipeline",
                                    "opdock bench pipeline.json --inputs batch.safetensors --threads 1",
                                    [this] { bench(host_, run_, seconds_, json_); });
    add_input_options(command);
    command.add_option("--seconds", seconds_, "How long to measure")
        ->capture_default_str()
        ->check(CLI::Range(0.0, 3600.0));
    add_json_flag(command);
  }

  void add_serve() {
    CLI::App& command = add_command("serve", "Serve pipelines and models over HTTP, and hot-load their plugins",
                                    "opdock serve tagger.json ranker.json --plugins my_plugins --port 8000", [this] {
                                      serving_.device = Device::named(run_.device);
                                      serving_.stop_on_signals = true;
                                      serve(host_, pipelines_, serving_, !no_watch_);
                                    });
    const auto in_bytes = CLI::AsSizeValue(/*kb_is_1000=*/false).description("");
    const auto some = CLI::Range(1, 1 << 20).description("");
    command.add_option("pipelines", pipelines_, "Pipelines, and .safetensors models; each is named by its stem")
        ->type_name("FILE")
        ->required();
    command.add_option("--port", serving_.port, "0 takes any that is free")
        ->capture_default_str()
        ->check(CLI::Range(0, 65535));
    command.add_option("--host", serving_.host, "The address to listen on")->capture_default_str();
    command.add_flag("--no-watch", no_watch_, "Keep the plugins and pipelines that were there at the start");
    command.add_option("--workers", serving_.workers, "Requests that run at once; by default, one for each core")
        ->check(CLI::Range(1, kMostThreads));
    command.add_option("--max-body", serving_.max_body, "The largest request body; by default, 64MiB")
        ->type_name("SIZE")
        ->transform(in_bytes);
    command
        .add_option("--max-run-memory", serving_.max_run_memory,
                    "For one request's outputs and workspace; by default, 2GiB")
        ->type_name("SIZE")
        ->transform(in_bytes);
    command
        .add_option("--max-reply-memory", serving_.max_reply_memory,
                    "For all large replies that clients have yet to take; by default, 512MiB")
        ->type_name("SIZE")
        ->transform(in_bytes);
    command.add_option("--max-connections", serving_.max_connections, "Open connections")
        ->capture_default_str()
        ->check(some);
    command
        .add_option_function<int>(
            "--timeout", [this](int seconds) { serving_.timeout = std::chrono::seconds(seconds); },
            "Seconds for a client to send a header or a body; by default, 30")
        ->check(some);
    add_running_options(command);
  }

  void add_new() {
    CLI::App& command = add_command("new", "Write a new plugin's folder, ready to build", "opdock new my_loss",
                                    [this] { new_plugin(host_, name_, kind_); });
    command.add_option("name", name_, "The name of the plugin, its op and its folder")->required();
    command
        .add_option("--kind", kind_,
                    "pointwise, the default, for a loss at each element; row, for an op that reduces along an axis")
        ->type_name("KIND")
        ->check(CLI::IsMember({"pointwise", "row"}).description(""));
  }

  void add_check() {
    CLI::App& command = add_command("check", "Test a plugin from its own tables",
                                    "opdock check build/my_loss.so --against released/my_loss.so",
                                    [this] { passed_ = check_plugin(host_, name_, against_, json_); });
    command.add_option("plugin", name_, "The plugin's file, or the name of an op that it offers")->required();
    command.add_option("--against", against_, "An earlier version: say whether this one may replace it")
        ->type_name("FILE");
    command
        .add_option_function<int>(
            "--timeout", [this](int seconds) { host_.helper_timeout = std::chrono::seconds(seconds); },
            "Seconds of silence after which a check counts as hung; by default, 10")
        ->check(CLI::Range(1, 86400).description(""));
    add_json_flag(command);
  }

  void take_splits(const std::vector<std::string>& given) {
    for (const auto& [split, file] : named_files(given)) {
      if (!model_.splits.emplace(split, file).second)
        throw CLI::ValidationError("--data", "the split " + split + " is given twice");
    }
    if (!model_.splits.contains("train")) throw CLI::ValidationError("--data", "one of them must be train=FILE");
  }

  void add_train() {
    CLI::App& command =
        add_command("train", "Train a model from data files",
                    "opdock train ner --data train=a.conll --data test=b.conll --output tagger.safetensors",
                    [this] { train(host_, model_, json_); });
    command
        .add_option("pipeline", model_.model, "A preset such as ner, or a pipeline's JSON file with a \"train\" key")
        ->type_name("FILE")
        ->required();
    command
        .add_option_function<std::vector<std::string>>(
            "--data", [this](const auto& given) { take_splits(given); },
            "It learns from train, stops early by dev, and scores every split; may be repeated")
        ->type_name("SPLIT=FILE")
        ->check([](const std::string& text) {
          return why_no_named_file(text).empty() ? "" : "expected SPLIT=FILE, such as train=a.csv, but got " + text;
        })
        ->required();
    command.add_option("--output", model_.output, "The .safetensors file to write")->type_name("MODEL")->required();
    command
        .add_option_function<std::vector<std::string>>(
            "--set",
            [this](const auto& given) {
              for (const auto& [key, value] : named_files(given)) model_.settings.emplace_back(key, value);
            },
            "Changes the config's \"train\", as in parameters.weights.l1=0.1; may be repeated")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false)
        ->check([](const std::string& text) {
          return why_no_named_file(text).empty() ? "" : "expected KEY=VALUE, but got " + text;
        });
    command.add_option("--seed", model_.seed, "In place of the optimiser's own");
    add_model_options(command);
    add_json_flag(command);
  }

  void add_predict() {
    CLI::App& command = add_command("predict", "Print a data file with a model's predictions added, and score it",
                                    "opdock predict tagger.safetensors new.conll --probability --output tagged.conll",
                                    [this] { predict(host_, model_, json_); });
    command.add_option("model", model_.model, "From opdock train")->type_name("MODEL")->required();
    command.add_option("file", model_.file, "In the format that the model was trained on")
        ->type_name("FILE")
        ->required();
    command.add_option("--output", model_.output, "Write the predictions there")->type_name("FILE");
    command.add_flag("--probability", model_.with_probabilities, "Add each predicted class's or tag's probability");
    command.add_flag("--spans", model_.as_spans,
                     "Write each sentence's entities and their probabilities, as JSON Lines");
    command.add_flag("--json", json_, "Print the score as JSON, in place of the predictions");
    add_model_options(command);
  }

  CLI::App app_{"Runs machine-learning operators from plugins.", "opdock"};
  HostOptions host_{.home = find_home({}, home_of_build())};
  RunArguments run_;
  ModelArguments model_;
  std::string name_;
  std::string kind_ = "pointwise";
  std::string version_;
  ServeOptions serving_;
  std::vector<std::filesystem::path> pipelines_;
  std::string against_;
  bool no_watch_ = false;
  bool passed_ = true;
  double seconds_ = 1;
  std::optional<int64_t> strongest_;
  bool json_ = false;
};

}  // namespace
}  // namespace opdock::cli

int main(int count, char** words) {
  // Each becomes an ordinary write error.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int status = opdock::cli::CommandLine().run(count, words);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) opdock::fail_in_system("cannot write the output");
    return status;
  } catch (const std::bad_alloc&) {
    std::fputs("out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return opdock::cli::kFailure;
}
