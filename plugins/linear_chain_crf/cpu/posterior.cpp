// The CPU kernels of the loss, its gradient and the marginals: they plan the work, share it out, and add it up.
#include <numeric>

#include "cpu/posterior_task.h"
#include "intermediates.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class Posterior {
 public:
  Posterior(const Call& call, Arena& arena, Job job)
      : call_(call),
        request_(call, job),
        layout_(request_.layout),
        sequences_(layout_, arena),
        groups_(call, layout_, {layout_}, arena),
        model_(layout_.tags, arena),
        extended_model_(request_.transition, layout_.tags, arena),
        pieces_scratch_(call, layout_, arena),
        sums_size_(job == Job::gradient && call.output("Transition@GRAD")
                       ? round_up(int64_t{layout_.tags + kFirstMoveRow} * model_.padded_tags, kDoublesInLine)
                       : 0),
        sums_(arena.take<double>(task_count(layout_.rows, layout_.sequences), sums_size_)),
        totals_(arena.take<double>(layout_.sequences)),
        lane_sums_(call, sums_size_ > 0 ? LanesCounter<T>::elements(layout_.tags) * int64_t{sizeof(T)} : 0, arena),
        log_rows_(call, 2 * layout_.tags * int64_t{sizeof(double)}, arena) {}

  void run() {
    sequences_.survey();
    groups_.form(sequences_.all());
    model_.fill(request_.transition);
    const double factor = reduction_factor(request_.reduction, layout_.sequences, sequences_.steps());
    const PosteriorCall<T> shared{
        call_, request_, model_, extended_model_, pieces_scratch_, factor, largest_weight(factor), totals_};
    // The first task's sums also take those of the sequences in pieces.
    std::fill_n(sums_, sums_size_, 0.0);
    for (const Group& group : groups_.in_pieces())
      run_task(shared, 0, 0, [&](PosteriorTask<T>& task) { task.run(group, {}, groups_.scratch_for(group, 0)); });
    const int64_t tasks = task_count(sequences_.steps(), std::ssize(groups_.uncut()));
    call_.parallel_for(tasks, [&](int64_t index, int worker) {
      if (index > 0) std::fill_n(sums_ + index * sums_size_, sums_size_, 0.0);
      run_task(shared, index, worker, [&](PosteriorTask<T>& task) {
        groups_.for_each_of_task(index, tasks, [&](const Group& group, std::span<const Sequence> next) {
          task.run(group, next, groups_.scratch_for(group, worker));
        });
      });
    });

    clear_empty_sequences();
    if (request_.totals) write_totals(factor);
    if (sums_size_ > 0) write_transition_gradient(tasks);
    if (request_.alpha || request_.emission_exps) {
      call_.parallel_for(layout_.sequences, [&](int64_t sequence, int worker) {
        write_intermediates<Alone>(request_, sequence, log_rows_.of(worker).take<double>(2, layout_.tags));
      });
    }
    write_transition_exps(request_, 0, 1);
  }

 private:
  static constexpr int64_t kDoublesInLine = 8;  // Threads' arrays are kept from sharing a cache line.

  // Each task has its own part of Transition's gradient, so their number must not depend on the threads.
  int64_t task_count(int64_t steps, int64_t groups) const {
    constexpr int64_t kMostTasks = 64;
    constexpr int64_t kMostSums = int64_t{16} << 20;  // 128 MiB
    constexpr double kLeastTaskMoves = 4e5;           // About 30 us, which pays for waking a thread.
    const double moves = static_cast<double>(steps) * (layout_.tags + 8) * (layout_.tags + 8);
    const auto worthwhile = static_cast<int64_t>(lesser<double>(moves / kLeastTaskMoves, kMostTasks));
    return greater<int64_t>(std::min({worthwhile, groups, kMostSums / greater<int64_t>(sums_size_, 1)}), 1);
  }

  double largest_weight(double factor) const {
    double largest = 0;
    const int64_t distinct = request_.upstream && request_.reduction == Reduction::none ? layout_.sequences : 1;
    for (int64_t sequence = 0; sequence < distinct; ++sequence) {
      const double weight = std::abs(request_.weight_of(sequence, factor));
      if (std::isfinite(weight)) largest = greater(largest, weight);
    }
    return largest > std::numeric_limits<T>::min() ? largest : 1;
  }

  template <class RunGroups>
  void run_task(const PosteriorCall<T>& shared, int64_t index, int worker, const RunGroups& run_groups) const {
    const FlushToZero no_subnormals;
    PosteriorTask<T> task(shared, sums_size_ > 0 ? sums_ + index * sums_size_ : nullptr,
                          lane_sums_.of(worker).take<T>(LanesCounter<T>::elements(layout_.tags)));
    run_groups(task);
    task.finish();
  }

  void clear_empty_sequences() const {
    for (const Sequence& sequence : groups_.empty_sequences()) {
      totals_[sequence.index] = 0;
      if (request_.per_step) scatter_rows<T>(nullptr, layout_, sequence, request_.per_step);
    }
  }

  void write_totals(double factor) const {
    if (request_.reduction == Reduction::none) {
      std::transform(totals_, totals_ + layout_.sequences, request_.totals,
                     [](double total) { return static_cast<T>(total); });
    } else {
      *request_.totals = static_cast<T>(std::accumulate(totals_, totals_ + layout_.sequences, 0.0) * factor);
    }
  }

  void write_transition_gradient(int64_t tasks) const {
    constexpr int64_t kSumsInTask = 1 << 16;
    const int64_t rows = layout_.tags + kFirstMoveRow;
    const int64_t band = ceil_div(kSumsInTask, tasks * model_.padded_tags);
    call_.parallel_for(ceil_div(rows, band), [&](int64_t index, int /*worker*/) {
      const Floats<T> gradient = request_.transition_gradient;
      const int tags = layout_.tags;
      for (int64_t row = index * band; row < lesser(rows, (index + 1) * band); ++row) {
        double* const total = sums_ + row * model_.padded_tags;
        for (int64_t task = 1; task < tasks; ++task) {
          for (int at = 0; at < layout_.tags; at += kLanes<double>)
            add_lanes_to<double>(load(total + task * sums_size_ + at), total + at);
        }
        for (int tag = 0; tag < tags; ++tag) gradient.set(row * tags + tag, static_cast<T>(total[tag]));
      }
    });
  }

  const Call& call_;
  Request<T> request_;
  const Layout& layout_;
  Sequences sequences_;
  Groups<T, PosteriorCosts<T>> groups_;
  ScaledModel<T> model_;
  ExtendedModel<T> extended_model_;
  typename PiecesPass<T>::Scratch pieces_scratch_;
  int64_t sums_size_;
  double* sums_;
  double* totals_;
  WorkerScratch lane_sums_;
  WorkerScratch log_rows_;
};

const Registration kPosterior(posterior_kernels<Posterior>());

OPDOCK_KERNELS_END
