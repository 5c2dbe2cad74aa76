// Four neighbouring elements, moved by one instruction where their address allows it.
#pragma once

#include <opdock/sdk/elements.h>
#include <opdock/sdk/kernel.h>

#include <cstdint>

OPDOCK_SDK_BEGIN

inline constexpr int kPacketSize = 4;

template <class T>
struct alignas(sizeof(T) * kPacketSize < 16 ? sizeof(T) * kPacketSize : 16) Packet {
  T elements[kPacketSize];
};

template <class T>
OPDOCK_KERNEL_INLINE bool holds_packet(const T* address, int64_t count) {
  return count >= kPacketSize && reinterpret_cast<uintptr_t>(address) % alignof(Packet<T>) == 0;
}

template <class T>
OPDOCK_KERNEL_INLINE Packet<T> load_packet(const T* from, int64_t count) {
  if (holds_packet(from, count)) return *reinterpret_cast<const Packet<T>*>(from);
  Packet<T> packet{};
  for (int at = 0; at < kPacketSize; ++at) {
    if (at < count) packet.elements[at] = from[at];
  }
  return packet;
}

template <class T>
OPDOCK_KERNEL_INLINE void store_packet(const Packet<T>& packet, T* to, int64_t count) {
  if (holds_packet(to, count)) {
    *reinterpret_cast<Packet<T>*>(to) = packet;
    return;
  }
  for (int at = 0; at < kPacketSize; ++at) {
    if (at < count) to[at] = packet.elements[at];
  }
}

/// Reads from `first` on. `count` is how many elements are left there; missing ones are 0.
template <class T>
OPDOCK_KERNEL_INLINE Packet<T> load_packet(Floats<T> from, int64_t first, int64_t count) {
  if (from.is_native()) return load_packet(from.native() + first, count);
  const Packet<uint16_t> halves = load_packet(from.halves() + first, count);
  Packet<T> packet;
  for (int at = 0; at < kPacketSize; ++at) packet.elements[at] = from.widened(halves.elements[at]);
  return packet;
}

template <class T>
OPDOCK_KERNEL_INLINE void store_packet(const Packet<T>& packet, Floats<T> to, int64_t first, int64_t count) {
  if (to.is_native()) return store_packet(packet, to.native() + first, count);
  Packet<uint16_t> halves;
  for (int at = 0; at < kPacketSize; ++at) halves.elements[at] = to.narrowed(packet.elements[at]);
  store_packet(halves, to.halves() + first, count);
}

OPDOCK_SDK_END
