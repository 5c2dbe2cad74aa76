// Which threads of a GPU take which elements of a row. A team is one thread, part of a warp, a warp or a block.
#pragma once

#include <opdock/sdk/cuda/packet.h>
#include <opdock/sdk/cuda/team.h>
#include <opdock/sdk/reals.h>

OPDOCK_SDK_BEGIN
namespace detail {

inline constexpr int kMostRowThreads = 512;

struct RowTeam {
  int size;
  bool in_packets;  ///< It follows from the shape alone, so that a tensor's address cannot change a sum's order.

  static RowTeam for_rows(int64_t rows, int64_t elements, int64_t inner) {
    constexpr int64_t kRowsToFillGpu = 16384;
    constexpr int64_t kMostForWarp = 2048;  // past 64 elements a thread, a block's barriers cost less than the wait
    constexpr int64_t kMostForUsualBlock = 8192;  // longer rows would push each other out of the cache
    constexpr int64_t kElementsInThread = 8;
    // Neighbouring threads should read neighbouring memory, which for a strided row is the next row's.
    if (inner >= kWarpSize / 4 && rows >= kRowsToFillGpu) return {1, false};
    const bool in_packets = inner == 1 && elements % kPacketSize == 0;
    if (elements > kMostForWarp) return {elements > kMostForUsualBlock ? kMostRowThreads : kBlockThreads, in_packets};
    return {LaneGroup::for_items(ceil_div(elements, kElementsInThread)).size, in_packets};
  }
  Grid grid(int64_t rows) const {
    const int threads = greater(size, kBlockThreads);
    return {ceil_div(rows, threads / size), threads};
  }

  OPDOCK_KERNEL_INLINE int rank() const { return LaneGroup{size}.rank(); }
  OPDOCK_KERNEL_INLINE int64_t index() const { return LaneGroup{size}.index(); }
  template <class T, class Combine>
  OPDOCK_KERNEL_INLINE T reduce(T value, Combine combine) const {
    return size > kWarpSize ? Block::reduce(value, combine) : LaneGroup{size}.reduce(value, combine);
  }
};

/// The elements that one thread takes at once, a slot each. A thread waits for all of its loads at the first use of
/// one, so it makes them all before it uses any.
template <int kSlots>
class RowSlots {
 public:
  /// The thread's first ones.
  OPDOCK_KERNEL_INLINE RowSlots(RowTeam team, int elements)
      : team_size_(team.size),
        in_packets_(kSlots % kPacketSize == 0 && team.in_packets),
        elements_(elements),
        left_(elements - team.rank() * (in_packets_ ? kPacketSize : 1)) {}

  OPDOCK_KERNEL_INLINE void advance() { left_ -= kSlots * team_size_; }
  OPDOCK_KERNEL_INLINE bool holds(int slot) const { return offset(slot) < left_; }
  OPDOCK_KERNEL_INLINE bool is(int slot, int element) const { return offset(slot) == element - first(); }

  /// From the row that begins at `start`, and whose elements lie `stride` apart.
  template <class T>
  OPDOCK_KERNEL_INLINE void load(Floats<T> from, int64_t start, int64_t stride, T (&values)[kSlots]) const {
    if (from.is_native()) return load_stored(from.native() + start, stride, values);
    uint16_t halves[kSlots];
    load_stored(from.halves() + start, stride, halves);
    unrolled<kSlots>([&](int slot) { values[slot] = from.widened(halves[slot]); });
  }

  template <class T>
  OPDOCK_KERNEL_INLINE void store(const T (&values)[kSlots], Floats<T> to, int64_t start, int64_t stride) const {
    if (to.is_native()) return store_stored(values, to.native() + start, stride);
    uint16_t halves[kSlots];
    unrolled<kSlots>([&](int slot) { halves[slot] = to.narrowed(values[slot]); });
    store_stored(halves, to.halves() + start, stride);
  }

 private:
  static constexpr int kPackets = kSlots / kPacketSize;

  OPDOCK_KERNEL_INLINE int first() const { return elements_ - left_; }
  OPDOCK_KERNEL_INLINE int offset(int slot) const {
    return slot / kPacketSize * kPacketSize * team_size_ + slot % kPacketSize * (in_packets_ ? 1 : team_size_);
  }

  template <class Stored>
  OPDOCK_KERNEL_INLINE void load_stored(const Stored* row, int64_t stride, Stored (&values)[kSlots]) const {
    if (in_packets_ && holds_packet(row, kPacketSize)) {
      OPDOCK_UNROLL
      for (int slot = 0; slot < kPackets * kPacketSize; slot += kPacketSize) {
        Packet<Stored> packet{};
        if (slot == 0 || holds(slot)) packet = *reinterpret_cast<const Packet<Stored>*>(row + first() + offset(slot));
        for (int at = 0; at < kPacketSize; ++at) values[slot + at] = packet.elements[at];
      }
      return;
    }
    const Stored* const own = row + first() * stride;
    OPDOCK_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) values[slot] = holds(slot) ? own[offset(slot) * stride] : 0;
  }

  template <class Stored>
  OPDOCK_KERNEL_INLINE void store_stored(const Stored (&values)[kSlots], Stored* row, int64_t stride) const {
    if (in_packets_ && holds_packet(row, kPacketSize)) {
      OPDOCK_UNROLL
      for (int slot = 0; slot < kPackets * kPacketSize; slot += kPacketSize) {
        Packet<Stored> packet;
        for (int at = 0; at < kPacketSize; ++at) packet.elements[at] = values[slot + at];
        if (slot == 0 || holds(slot)) *reinterpret_cast<Packet<Stored>*>(row + first() + offset(slot)) = packet;
      }
      return;
    }
    Stored* const own = row + first() * stride;
    OPDOCK_UNROLL
    for (int slot = 0; slot < kSlots; ++slot) {
      if (holds(slot)) own[offset(slot) * stride] = values[slot];
    }
  }

  int team_size_;
  bool in_packets_;
  int elements_;
  int left_;  // From the first slot to the row's end.
};

}  // namespace detail
OPDOCK_SDK_END
