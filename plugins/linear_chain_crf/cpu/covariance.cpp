// The CPU kernels of the ops that need covariances: they plan the work, share it out, and add it up.
#include "cpu/covariance_task.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class Covariances {
 public:
  Covariances(const Call& call, Arena& arena, CovarianceJob job)
      : call_(call),
        request_(call, job),
        layout_(request_.layout),
        sequences_(layout_, arena),
        groups_(call, layout_, {layout_.tags, request_.needs_backward}, arena),
        model_(request_, request_.kind, request_.has_move_values, request_.needs_backward, arena),
        pieces_(call, layout_, request_.needs_backward, arena),
        sums_(layout_, model_.scaled.padded_tags, request_.counts_moves, arena),
        means_(arena.take<double>(layout_.sequences)) {}

  void run() {
    sequences_.survey();
    groups_.form(sequences_.all());
    model_.fill();
    const double factor = reduction_factor(request_.reduction, layout_.sequences, sequences_.steps());
    const CovarianceCall<T> shared{request_, model_, pieces_, factor, means_};
    const int64_t tasks = sums_.task_count(sequences_.steps(), std::ssize(groups_.uncut()));
    for (int64_t task = 0; task < tasks; ++task) sums_.clear(task);
    groups_.run_all(call_, tasks, [&](const Group& group, int64_t task, Arena arena) {
      CovarianceTask<T>(shared, sums_.of(task)).run(group, arena);
    });

    for (const Sequence& sequence : groups_.empty_sequences()) {
      means_[sequence.index] = 0;
      if (request_.emission_slopes) scatter_rows<T>(nullptr, layout_, sequence, request_.emission_slopes);
    }
    if (request_.means) write_totals(means_, layout_.sequences, request_.reduction, factor, request_.means);
    if (request_.counts_moves) sums_.write(call_, tasks, request_.transition_slopes, MoveOrder::to_from);
  }

 private:
  const Call& call_;
  CovarianceRequest<T> request_;
  const Layout& layout_;
  Sequences sequences_;
  Groups<T, CovarianceCosts<T>> groups_;
  ValuedModel<T> model_;
  CovariancePieces<T> pieces_;
  TaskSums sums_;
  double* means_;
};

const Registration kCovariances(CovarianceOps<Covariances>::entries());

OPDOCK_KERNELS_END
