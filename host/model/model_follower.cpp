#include "model/model_follower.h"

#include "core/wording.h"
#include "model/text.h"
#include "registry/reloader.h"
#include "tensor_files/readers.h"

namespace opdock {
namespace fs = std::filesystem;
namespace {

/// What the callers of a model rely on.
struct ModelInterface {
  explicit ModelInterface(const ColumnPredictor& model)
      : takes_offsets(model.takes_offsets()),
        gives_numbers(model.gives_numbers()),
        gives_probabilities(model.gives_probabilities()),
        gives_spans(model.gives_spans()) {
    for (const ColumnUse& column : model.columns()) is_number.emplace(folded(column.name), column.is_number);
  }

  void require_kept_by(const ColumnPredictor& next) const {
    for (const ColumnUse& column : next.columns()) {
      const auto known = is_number.find(folded(column.name));
      if (known == is_number.end() && next.needs_every_column())
        fail("it reads the column {}, which requests do not have", in_quotes(column.name));
      if (known != is_number.end() && column.is_number != known->second)
        fail("it reads {} as {}, unlike the running model", in_quotes(column.name),
             column.is_number ? "numbers" : "text");
    }
    if (next.takes_offsets() != takes_offsets)
      fail("it takes rows {}, unlike the running model", takes_offsets ? "one by one" : "in groups");
    if (next.gives_numbers() != gives_numbers)
      fail("it predicts {}, unlike the running model", gives_numbers ? "classes" : "numbers");
    if (gives_probabilities && !next.gives_probabilities())
      fail("it gives no probabilities, as the running model does");
    if (gives_spans && !next.gives_spans()) fail("it gives no spans, as the running model does");
  }

  std::map<std::string, bool> is_number;  ///< For each column.
  bool takes_offsets;
  bool gives_numbers;
  bool gives_probabilities;
  bool gives_spans;
};

class ModelFollower final : public WatchedFile {
 public:
  ModelFollower(Host& host, const fs::path& file, Device device, TakeModel take)
      : host_(host), name_(file), file_(tidied(file)), device_(device), take_(std::move(take)) {
    Safetensors content = Model::content_of(file);
    stamp_ = FileStamp(hash_of(content));
    const auto first = predictor_of(std::move(content));
    interface_.emplace(*first);
    take_(first);
    listening_ = host.subscribe([has_new_plugin = has_new_plugin_](const Event& event) {
      if (event.kind == Event::Kind::loaded) *has_new_plugin = true;
    });
  }

  const fs::path& file() const override { return file_; }

  bool follow(EventQueue& events) override {
    // A model that was refused may have lacked only its plugin.
    if (has_new_plugin_->exchange(false) && !last_complaint_.empty()) stamp_ = {};
    try {
      Safetensors content;
      const auto read = [&](const File& file) {
        return hash_of(content = safetensors_in(file, [](const std::string& /*name*/) { return true; }));
      };
      const FileStamp::Change change = stamp_.poll(file_, read);
      if (change != FileStamp::Change::changed) return change != FileStamp::Change::being_written;
      const auto next = predictor_of(std::move(content));
      interface_->require_kept_by(*next);
      take_(next);
      last_complaint_.clear();
      events.post({Event::Kind::swapped, name_, "to its new file"});
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::out_of_memory) stamp_ = {};
      std::string reason = error.what();
      if (reason.starts_with(name_.string() + ": ")) reason.erase(0, name_.string().size() + 2);
      if (std::exchange(last_complaint_, reason) != reason) events.post({Event::Kind::rejected, name_, reason});
    } catch (const std::bad_alloc&) {
      stamp_ = {};
      throw;
    }
    return true;
  }

 private:
  std::shared_ptr<const ColumnPredictor> predictor_of(Safetensors content) const {
    return std::make_shared<const ColumnPredictor>(Model::from(host_, std::move(content), name_), device_);
  }

  Host& host_;
  fs::path name_;  // As the caller gave it.
  fs::path file_;
  Device device_;
  TakeModel take_;
  FileStamp stamp_;
  std::optional<ModelInterface> interface_;
  std::string last_complaint_;
  std::shared_ptr<std::atomic<bool>> has_new_plugin_ = std::make_shared<std::atomic<bool>>();
  std::shared_ptr<void> listening_;
};

}  // namespace

std::shared_ptr<void> follow_model(Host& host, const fs::path& file, Device device, TakeModel take) {
  const auto follower = std::make_shared<ModelFollower>(host, file, device, std::move(take));
  if (fs::is_regular_file(file)) Reloader::of(host).watch(follower);
  return follower;
}

}  // namespace opdock
