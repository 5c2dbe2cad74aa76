// Both sweeps of one chain whose rows are a few vectors. Each step then waits for the one before, so the state stays
// in registers, and the exponentials fill the wait.
#pragma once

#include "cpu/rows_product.h"
#include "cpu/rows_steps.h"

OPDOCK_KERNELS_BEGIN

template <class T, int kVectors>
class NarrowSweeps {
 public:
  HWY_NOINLINE static void run(const ScaledModel<T>& model, Chain<T>& chain, const ChainRows<T> rows, T share) {
    const bool raised = forward(model, chain, rows);
    if (!chain.passed_guard) return;
    if (raised) {
      chain.passed_guard = backward<true>(model, chain, rows, share) <= Guard<T>::kMostRaisedMass;
    } else if (chain.marginals) {
      backward<false>(model, chain, rows, share);
    }
  }

 private:
  using V = Vec<T>;
  static constexpr int kL = kLanes<T>;
  static constexpr int64_t kAhead = 3;  // Steps from centring to the exponential, and from that to its use.

  HWY_INLINE static void multiply(const T* row, const Panels<T> matrix, int tags, V (&product)[kVectors]) {
    multiply_tile<SumProduct<T>, 1, kVectors>([row](int /*row*/, int64_t from) { return splat(row[from]); }, matrix,
                                              tags, [&](int /*row*/, int vector, V sum) { product[vector] = sum; });
  }

  // Returns whether any state was raised to the floor.
  HWY_NOINLINE static bool forward(const ScaledModel<T>& model, Chain<T>& chain, const ChainRows<T> rows) {
    const int64_t steps = chain.steps;
    const int tags = model.tags;
    const Panels<T> moves = model.moves;
    RowExponentials<T, kVectors> exponentials(model, chain);
    V product[kVectors];
    std::fill_n(product, kVectors, splat(T{1}));
    V sum = splat(T{1});
    V least = splat(T{1});
    double exponents = 0;
    bool sound = true;
    for (int64_t step = -2 * kAhead; step < steps; ++step) {
      if (const int64_t far = step + 2 * kAhead; far < steps) exponentials.centre(far, rows.from(far).exps);
      if (const int64_t near = step + kAhead; near >= 0 && near < steps)
        exponentials.exponentiate(near, rows.from(near).exps);
      if (step < 0) continue;
      const ChainRows<T> now = rows.from(step);
      if (step > 0) multiply(now.alphas - rows.stride, moves, tags, product);
      const Rescaling<T> rescaling = rescaling_for<T>(sum);
      exponents += hn::GetLane(rescaling.exponent);
      HWY_UNROLL(5)
      for (int vector = 0; vector < kVectors; ++vector) {
        V state = next_alpha<T>(product[vector] * rescaling.factor, load(now.exps + vector * kL), least);
        if (kVectors == 1) state = hn::IfThenElseZero(hn::FirstN(kTag<T>, tags), state);  // Padding may have no sum.
        store(state, now.alphas + vector * kL);
        sum = vector == 0 ? state : sum + state;
      }
      sum = sum_across<T>(sum, tags);
      *now.sums = hn::GetLane(sum);
      sound &= *now.sums >= Guard<T>::kFloor;  // A NaN fails this too.
    }
    chain.log_partition = log_partition_from(exponentials.peaks(), exponents, hn::GetLane(sum));
    chain.passed_guard = sound;
    return !hn::AllFalse(kTag<T>, least < splat(Guard<T>::kFloor));
  }

  // Returns the marginals' sum over the raised states.
  template <bool kGuarded>
  HWY_NOINLINE static T backward(const ScaledModel<T>& model, const Chain<T> chain, const ChainRows<T> rows, T share) {
    const int tags = model.tags;
    const Panels<T> reversed_moves = model.reversed_moves;
    V product[kVectors];
    std::fill_n(product, kVectors, splat(T{1}));
    V correction = splat(1 / rows.sums[chain.steps - 1]);
    V raised_mass = splat(T{0});
    for (int64_t step = chain.steps - 1;; --step) {
      StepBack<T, kGuarded> back(chain, rows, tags, step, share);
      HWY_UNROLL(5)
      for (int vector = 0; vector < kVectors; ++vector)
        back.take(vector * kL, product[vector] * correction, raised_mass);
      if (step == 0) return sum_of(raised_mass);
      correction = back.correction();
      multiply(back.onward(), reversed_moves, tags, product);
    }
  }
};

OPDOCK_KERNELS_END
