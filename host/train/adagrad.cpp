// AdaGrad over shuffled batches, with one step size for each row of a parameter, and a rate that falls linearly to 0.
//
// A sparse parameter's row changes only in the batches that use it. Each use carries an equal share of its penalty.
#include <boost/random/mersenne_twister.hpp>
#include <boost/random/uniform_int_distribution.hpp>
#include <cmath>

#include "train/elements.h"
#include "train/optimiser.h"

namespace opdock {
namespace {

class RowSteps {
 public:
  RowSteps(const Parameter& parameter, Tensor gradient, const Examples& examples)
      : parameter_(parameter),
        gradient_(std::move(gradient)),
        rows_(parameter.value.shape().empty() ? 1 : parameter.value.shape()[0]),
        width_(parameter.value.size() / std::max<int64_t>(std::ssize(rows_), 1)),
        l1_due_(parameter.l1 > 0 ? rows_.size() : 0),
        l1_paid_(parameter.l1 > 0 ? parameter.value.size() : 0) {
    examples.for_each_batch([&](const Examples& batch) {
      for_each_use(batch, [&](int64_t row, int32_t uses) { rows_[row].uses += uses; });
    });
  }

  void take(const Examples& batch, double rate) {
    // No branch waits for a row, so their cache misses overlap.
    size_t count = 0;
    touched_.resize(parameter_.rows_by.empty() ? rows_.size() : ids_in(batch).size());
    for_each_use(batch, [&](int64_t row, int32_t uses) {
      touched_[count] = row;
      count += std::exchange(rows_[row].uses_in_batch, rows_[row].uses_in_batch + uses) == 0 ? 1 : 0;
    });
    touched_.resize(count);
    visit_elements(parameter_.value, [&](auto weights) { update(weights.data(), rate); });
  }

 private:
  struct Row {
    double squares = 0;
    int32_t uses = 0;
    int32_t uses_in_batch = 0;
  };

  const Tensor& ids_in(const Examples& batch) const {
    const auto sparse = batch.sparse_inputs.find(parameter_.rows_by);
    return sparse != batch.sparse_inputs.end() ? sparse->second.ids : batch.inputs.at(parameter_.rows_by);
  }

  template <class Visit>
  void for_each_use(const Examples& batch, const Visit& visit) const {
    if (parameter_.rows_by.empty()) {
      for (int64_t row = 0; row < std::ssize(rows_); ++row) visit(row, static_cast<int32_t>(batch.rows));
      return;
    }
    const Tensor features = ids_in(batch).as(DType::int32);
    const std::span<const int32_t> all = features.elements<int32_t>();
    for (size_t at = 0; at < all.size(); ++at) {
      __builtin_prefetch(rows_.data() + std::max(all[std::min(at + kUsesAhead, all.size() - 1)], 0));
      if (all[at] >= 0) visit(all[at], 1);
    }
  }

  template <class T>
  void update(T* all_weights, double rate) {
    T* const all_slopes = gradient_.elements<T>().data();
    for (size_t at = 0; at < touched_.size(); ++at) {
      const int64_t later = touched_[std::min(at + kRowsAhead, touched_.size() - 1)] * width_;
      for (const T* first : {all_weights + later, all_slopes + later}) {
        for (const int64_t element : {int64_t{0}, width_ / 2, width_ - 1}) __builtin_prefetch(first + element);
      }
      const int64_t index = touched_[at];
      Row& row = rows_[index];
      Elements<T> weights(all_weights + index * width_, width_);
      Elements<T> slopes(all_slopes + index * width_, width_);
      for (int64_t column = 0; column < width_ && parameter_.is_partly_fixed(); ++column) {
        if (!parameter_.is_free[index * width_ + column]) slopes[column] = 0;
      }
      const int32_t uses = std::exchange(row.uses_in_batch, 0);
      const auto decay = static_cast<T>(parameter_.l2 * uses / row.uses);
      row.squares += (slopes + decay * weights).square().sum();
      const auto size = static_cast<T>(rate / std::sqrt(row.squares + kSoftening));
      // Dividing, unlike subtracting, cannot take a weight past 0 however strong its penalty is.
      descend(weights, slopes, size, 1 / (1 + size * decay));
      if (parameter_.l1 > 0) {
        l1_due_[index] += size * parameter_.l1 * uses / row.uses;
        collect_l1(all_weights, index);
      }
    }
  }

  // It uses up the slopes. Eigen's own loop goes by each row's alignment, which no branch predictor can guess.
  template <class T>
  static void descend(Elements<T> weights, Elements<T> slopes, T size, T shrinkage) {
    constexpr int kTogether = 16 / sizeof(T);
    int64_t at = 0;
    for (; at + kTogether <= weights.size(); at += kTogether) {
      auto weight = weights.template segment<kTogether>(at);
      auto slope = slopes.template segment<kTogether>(at);
      weight = (weight - size * slope) * shrinkage;
      slope.setZero();
    }
    for (; at < weights.size(); ++at) weights[at] = (weights[at] - size * std::exchange(slopes[at], 0)) * shrinkage;
  }

  // A weight at 0 owes the penalty that it could not pay, so noise does not lift it off again (Tsuruoka et al., 2009).
  template <class T>
  void collect_l1(T* weights, int64_t row) {
    const double due = l1_due_[row];
    for (int64_t at = row * width_; at < (row + 1) * width_; ++at) {
      const double before = weights[at];
      const double after =
          before > 0 ? std::max(0.0, before - due - l1_paid_[at]) : std::min(0.0, before + due - l1_paid_[at]);
      weights[at] = static_cast<T>(after);
      l1_paid_[at] += after - before;
    }
  }

  static constexpr size_t kRowsAhead = 8;  // A sparse parameter is far larger than the caches.
  static constexpr size_t kUsesAhead = 64;
  // Without it, a row's first step would have the full length however small its gradient is.
  static constexpr double kSoftening = 1;

  const Parameter& parameter_;
  Tensor gradient_;
  std::vector<Row> rows_;
  int64_t width_;
  std::vector<double> l1_due_;
  std::vector<double> l1_paid_;  ///< For each weight, with the sign of the change.
  std::vector<int64_t> touched_;
};

class Adagrad final : public Optimiser {
 public:
  Adagrad(Objective& objective, const Examples& examples, const OptimiserOptions& options)
      : objective_(objective),
        examples_(examples),
        options_(options),
        order_(examples.all_units()),
        random_(options.seed) {
    for (size_t index = 0; index < objective.parameters().size(); ++index)
      steps_.emplace_back(objective.parameters()[index], objective.gradients()[index], examples);
  }

  std::optional<double> step(const Pulse& pulse) override {
    shuffle();
    const auto share = [&](int64_t units) { return static_cast<double>(units) / static_cast<double>(order_.size()); };
    double loss = 0;
    int64_t done = 0;
    while (done < examples_.units() && pulse(share(done))) {
      const int64_t size = std::min(options_.batch, examples_.units() - done);
      const Examples batch = examples_.batch(std::span(order_).subspan(done, size));
      loss += objective_.add_gradients(batch);
      if (!std::isfinite(loss)) {
        const std::string place = objective_.locate_infinite_loss(examples_);
        fail(R"(the loss is {} in epoch {}{}{}; if the data is right, try a lower "rate")", loss, epochs_ + 1,
             place.empty() ? "" : ": ", place);
      }
      const double rate = options_.rate * (1 - (epochs_ + share(done)) / static_cast<double>(options_.steps));
      for (RowSteps& steps : steps_) steps.take(batch, rate);
      done += size;
    }
    ++epochs_;
    if (done == 0) return std::nullopt;
    return loss / share(done) + objective_.penalty();
  }

 private:
  // std::shuffle's order differs between standard libraries.
  void shuffle() {
    for (size_t last = order_.size() - 1; last > 0; --last)
      std::swap(order_[last], order_[boost::random::uniform_int_distribution<size_t>(0, last)(random_)]);
  }

  Objective& objective_;
  const Examples& examples_;
  OptimiserOptions options_;
  std::vector<int64_t> order_;
  boost::random::mt19937_64 random_;
  std::vector<RowSteps> steps_;
  int epochs_ = 0;
};

}  // namespace

std::unique_ptr<Optimiser> adagrad(Objective& objective, const Examples& examples, const OptimiserOptions& options) {
  return std::make_unique<Adagrad>(objective, examples, options);
}

}  // namespace opdock
