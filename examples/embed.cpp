// Runs a pipeline from C++: embed configs/huber_loss.json
#include <opdock/host.h>

#include <iostream>

int main(int count, char** words) try {
  opdock::Host host;
  const opdock::Pipeline pipeline = host.load(count > 1 ? words[1] : "configs/huber_loss.json");
  host.watch();  // From here on, a plugin that is copied into place takes over by itself.
  const opdock::Tensors outputs = pipeline.run({{"prediction", opdock::Tensor::of<float>({2, 1}, {1, 5})},
                                                {"target", opdock::Tensor::of<float>({2, 1}, {2, 0})}});
  std::cout << "loss " << outputs.at("loss").elements<float>()[0] << '\n';
} catch (const opdock::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
