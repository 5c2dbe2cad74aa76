// The CPU kernels of the loss, its gradient and the marginals: they plan the work, share it out, and add it up.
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
        sums_(layout_, model_.padded_tags, request_.counts_moves, arena),
        totals_(arena.take<double>(layout_.sequences)),
        lane_sums_(call, request_.counts_moves ? LanesCounter<T>::elements(layout_.tags) * int64_t{sizeof(T)} : 0,
                   arena),
        log_rows_(call, 2 * layout_.tags * int64_t{sizeof(double)}, arena) {}

  void run() {
    sequences_.survey();
    groups_.form(sequences_.all());
    model_.fill(request_.transition);
    const double factor = reduction_factor(request_.reduction, layout_.sequences, sequences_.steps());
    const PosteriorCall<T> shared{
        call_, request_, model_, extended_model_, pieces_scratch_, factor, largest_weight(factor), totals_};
    // The first task's sums also take those of the sequences in pieces.
    sums_.clear(0);
    for (const Group& group : groups_.in_pieces())
      run_task(shared, 0, 0, [&](PosteriorTask<T>& task) { task.run(group, {}, groups_.scratch_for(group, 0)); });
    const int64_t tasks = sums_.task_count(sequences_.steps(), std::ssize(groups_.uncut()));
    call_.parallel_for(tasks, [&](int64_t index, int worker) {
      if (index > 0) sums_.clear(index);
      run_task(shared, index, worker, [&](PosteriorTask<T>& task) {
        groups_.for_each_of_task(index, tasks, [&](const Group& group, std::span<const Sequence> next) {
          task.run(group, next, groups_.scratch_for(group, worker));
        });
      });
    });

    clear_empty_sequences();
    if (request_.totals) write_totals(totals_, layout_.sequences, request_.reduction, factor, request_.totals);
    if (request_.counts_moves) sums_.write(call_, tasks, request_.transition_gradient, MoveOrder::from_to);
    if (request_.alpha || request_.emission_exps) {
      call_.parallel_for(layout_.sequences, [&](int64_t sequence, int worker) {
        write_intermediates<Alone>(request_, sequence, log_rows_.of(worker).take<double>(2, layout_.tags));
      });
    }
    write_transition_exps(request_, 0, 1);
  }

 private:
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
    PosteriorTask<T> task(shared, sums_.of(index),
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

  const Call& call_;
  Request<T> request_;
  const Layout& layout_;
  Sequences sequences_;
  Groups<T, PosteriorCosts<T>> groups_;
  ScaledModel<T> model_;
  ExtendedModel<T> extended_model_;
  typename PiecesPass<T>::Scratch pieces_scratch_;
  TaskSums sums_;
  double* totals_;
  WorkerScratch lane_sums_;
  WorkerScratch log_rows_;
};

template <class T>
void PosteriorPart<T>::reserve(const Call& call, Arena& arena, Job job) {
  const Posterior<T> reserved(call, arena, job);
}
template <class T>
void PosteriorPart<T>::run(const Call& call, Arena arena, Job job) {
  Posterior<T>(call, arena, job).run();
}
template struct PosteriorPart<float>;
template struct PosteriorPart<double>;

const Registration kPosterior(posterior_kernels<Posterior>());

OPDOCK_KERNELS_END
