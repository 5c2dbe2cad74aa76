#include <opdock/sdk/cuda/launch.h>
#include <opdock/sdk/cuda/packet.h>

#include "mixture.h"

OPDOCK_KERNELS_BEGIN

template <class T>
__global__ void mix_packets(Mixture<T> mixture) {
  for (int64_t first = thread_in_grid() * kPacketSize; first < mixture.size; first += threads_in_grid() * kPacketSize) {
    Packet<T> packet = load_packet(mixture.from, first, mixture.size - first);
    int64_t label = mixture.prior ? first % mixture.classes : 0;
    for (T& element : packet.elements) {
      const T part = mixture.prior ? mixture.epsilon * mixture.prior[label] : mixture.even_part;
      element = mixture.mix(Real<T>::of(element), Real<T>::of(part)).raw;
      if (++label == mixture.classes) label = 0;
    }
    store_packet(packet, mixture.to, first, mixture.size - first);
  }
}

template <class T>
class Smooth {
 public:
  Smooth(const Call& call, Arena& /*arena*/) : call_(call), mixture_(call) {}
  void run() const { launch<mix_packets<T>>(call_, striding_grid(ceil_div(mixture_.size, kPacketSize)), mixture_); }

 private:
  const Call& call_;
  Mixture<T> mixture_;
};

const Registration kSmooth(kernels<Smooth>("label_smooth"), gradient_kernels<Smooth>("label_smooth"));

OPDOCK_KERNELS_END
