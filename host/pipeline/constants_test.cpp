#include <opdock/formats.h>
#include <sys/stat.h>

#include <fstream>
#include <future>

#include "support/scratch.h"

namespace opdock {
namespace {

// The pipeline gives x times the constant w, plus the constant b.
class Constants : public ::testing::Test {
 protected:
  static std::string text_with(const std::string& constants, const std::string& outputs = R"("y")") {
    return R"({"format": 1, "inputs": {"x": {"dtype": "float32", "shape": ["N", 1]}}, "constants": {)" + constants +
           R"(}, "nodes": [{"op": "linear", "inputs": {"X": "x", "Weight": "w", "Bias": "b"}, "outputs": {"Out": "y"}}],
           "loss": "y", "outputs": [)" +
           outputs + "]}";
  }
  static std::string in_file(const std::string& name) {
    return R"("w": {"file": ")" + name + R"(", "tensor": "layer.weight"}, "b": {"file": ")" + name + R"("})";
  }

  std::string bytes_of(float weight, int64_t columns = 1) const {
    write_tensors(folder.path() / "scratch", {{"layer.weight", Tensor::filled({DType::float32, {1, columns}}, weight)},
                                              {"b", Tensor::filled({DType::float32, {columns}}, weight)}});
    return read_file(folder.path() / "scratch");
  }
  Pipeline load(const std::string& outputs = R"("y")") {
    folder.write("w.safetensors", bytes_of(1));
    return host.load(folder.write("p.json", text_with(in_file("w.safetensors"), outputs)));
  }
  static Tensors run(const Pipeline& pipeline) { return pipeline.run({{"x", Tensor::of<float>({1, 1}, {10})}}); }
  static std::vector<double> y_of(const Pipeline& pipeline) { return run(pipeline).at("y").to_doubles(); }
  std::string events_after_writing(const std::string& name, const std::string& bytes) {
    std::string events;
    const auto listening = host.subscribe([&](const Event& event) { events += event.text() + "\n"; });
    folder.write(name, bytes);
    host.reload();
    host.reload();
    return events;
  }

  ScratchFolder folder;
  Host host;
};

TEST_F(Constants, AreValuesWithGradients) {
  const Pipeline pipeline = load(R"("y", "w@GRAD", "w")");
  const Tensors got = run(pipeline);
  EXPECT_THAT(got.at("y").to_doubles(), ElementsAre(11));
  EXPECT_THAT(got.at("w@GRAD").to_doubles(), ElementsAre(10));
  got.at("w").elements<float>()[0] = 5;
  EXPECT_THAT(y_of(pipeline), ElementsAre(11));
  EXPECT_EQ(pipeline.info()->inputs.size(), 1);
  EXPECT_EQ(pipeline.info()->constants.size(), 2);
}

TEST_F(Constants, AreCheckedAtLoad) {
  folder.write("w.safetensors", bytes_of(1));
  folder.write("cut.safetensors", bytes_of(1).substr(0, bytes_of(1).size() - 1));
  ASSERT_EQ(mkfifo((folder.path() / "pipe").c_str(), 0600), 0);
  const std::pair<std::string, std::string> cases[] = {
      {in_file("none.safetensors"), "none.safetensors: cannot open it"},
      {in_file("cut.safetensors"), "cut short"},
      {in_file("pipe"), "not a regular file"},
      {in_file("w.json"), "JSON does not say which dtype"},
      {in_file("w.npy"), "constants.w.tensor: a .npy file has one tensor"},
      {R"("w": {"file": "w.safetensors", "tensor": "layer.wieght"})", R"(did you mean "layer.weight")"},
      {R"("w": {"file": "w.safetensors", "tensor": "b"}, "b": {"file": "w.safetensors"})", "nodes[0] (linear"},
      {R"("x": {"file": "w.safetensors", "tensor": "b"})", "constants.x: an input has that name too"},
      {R"("w": {"path": "w.safetensors"})", R"("path")"},
  };
  for (const auto& each : cases)
    EXPECT_THAT(error_of([&] { host.parse(text_with(each.first), folder.path() / "p.json"); }), HasSubstr(each.second));
}

TEST_F(Constants, ANewFileIsTakenAndABadOneChangesNothing) {
  const Pipeline pipeline = load();
  EXPECT_EQ(events_after_writing("w.safetensors", bytes_of(1)), "");
  EXPECT_THAT(events_after_writing("w.safetensors", bytes_of(2)), HasSubstr("to its new constants"));
  EXPECT_THAT(y_of(pipeline), ElementsAre(22));

  const std::string cut = events_after_writing("w.safetensors", bytes_of(3).substr(0, 20));
  EXPECT_THAT(cut, HasSubstr("cut short"));
  EXPECT_EQ(std::ranges::count(cut, '\n'), 1);
  EXPECT_THAT(events_after_writing("w.safetensors", bytes_of(3, 2)),
              HasSubstr("float32 [2], but it is float32 [1] now"));
  std::filesystem::remove(folder.path() / "w.safetensors");
  host.reload();
  EXPECT_THAT(y_of(pipeline), ElementsAre(22));

  events_after_writing("w.safetensors", bytes_of(4));
  EXPECT_THAT(y_of(pipeline), ElementsAre(44));
}

TEST_F(Constants, AFileIsNotReadWhileItIsOpenForWriting) {
  const Pipeline pipeline = load();
  std::ofstream writer(folder.path() / "w.safetensors");
  writer << bytes_of(2) << std::flush;
  host.reload();
  EXPECT_THAT(y_of(pipeline), ElementsAre(11));
  writer.close();
  host.reload();
  EXPECT_THAT(y_of(pipeline), ElementsAre(22));
}

TEST_F(Constants, AnEditWaitsForItsFileAndMayChangeTheirShapes) {
  const Pipeline pipeline = load();
  EXPECT_THAT(events_after_writing("p.json", text_with(in_file("next.safetensors"))), HasSubstr("cannot open it"));
  events_after_writing("w.safetensors", bytes_of(2));
  EXPECT_THAT(y_of(pipeline), ElementsAre(22));
  EXPECT_THAT(events_after_writing("next.safetensors", bytes_of(3, 2)), HasSubstr("to its edited file"));
  EXPECT_EQ(events_after_writing("w.safetensors", bytes_of(5)), "");
  EXPECT_THAT(y_of(pipeline), ElementsAre(33, 33));
  events_after_writing("next.safetensors", bytes_of(4, 2));
  EXPECT_THAT(y_of(pipeline), ElementsAre(44, 44));
}

TEST_F(Constants, TwoHundredSwapsUnderLoadGiveNoMixedAnswer) {
  const Pipeline pipeline = load();
  std::atomic<bool> is_over = false;
  auto mixed = std::async(std::launch::async, [&] {
    Session session(pipeline);
    session.set_input("x", Tensor::of<float>({1, 1}, {1000}));
    int count = 0;
    while (!is_over) count += static_cast<int>(session.run().at("y").elements<float>()[0]) % 1001 != 0 ? 1 : 0;
    return count;
  });
  for (int version = 2; version < 202; ++version) {
    folder.write("w.safetensors", bytes_of(static_cast<float>(version)));
    host.reload();
    EXPECT_THAT(y_of(pipeline), ElementsAre(11 * version));
  }
  is_over = true;
  EXPECT_EQ(mixed.get(), 0);
}

}  // namespace
}  // namespace opdock
