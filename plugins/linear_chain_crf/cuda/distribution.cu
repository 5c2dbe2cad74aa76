// The CUDA kernels of the covariances, the samples and the spans. Each gives a sequence one block, and uses the method
// of log products.
#include "cuda/block_scratch.h"
#include "cuda/step_index.h"
#include "log_covariances.h"
#include "sampling.h"
#include "span_probabilities.h"

OPDOCK_KERNELS_BEGIN

struct IndexedRows {
  StepIndex index;
  IndexedSequence sequence;

  OPDOCK_KERNEL_INLINE int64_t operator()(int64_t step) const { return index.row_of(sequence, step); }
};

/// The checked layout, and the blocks that take the sequences in turn.
struct Sweepers {
  StepIndex index;
  BlockScratch<double> rows;
  Grid grid;

  Sweepers(const Layout& layout, int64_t most_blocks, Arena& arena) : index(layout, arena) {
    const int64_t blocks = lesser(greater<int64_t>(layout.sequences, 1), most_blocks);
    rows = {arena, blocks, log_product_rows(layout.tags)};
    grid = {blocks, static_cast<int>(lesser<int64_t>(round_up(layout.tags, kWarpSize), kBlockThreads)),
            rows.shared_bytes()};
  }

  OPDOCK_KERNEL_INLINE LiveSteps<IndexedRows> steps_of(int64_t sequence) const {
    return {{index, index.sequences[sequence]}, index.sequences[sequence].steps};
  }
};

// A thread for each column. The first block checks the offsets too.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    prepare_log_products(ValuedScores<T> scores, PathValue kind, LogProductModel model, StepIndex index,
                         opdock_fault* record) {
  if (blockIdx.x == 0) index.begin_summary(scores.layout, record);
  if (thread_in_grid() < model.tags) model.fill_column(scores, kind, static_cast<int>(thread_in_grid()));
}

template <class T>
void launch_preparation(const Call& call, const ValuedScores<T>& scores, PathValue kind, const LogProductModel& model,
                        const StepIndex& index) {
  launch<prepare_log_products<T>>(call, striding_grid(model.tags), scores, kind, model, index, call.fault());
  launch_numbering(call, scores.layout, index);
}

template <class T>
struct CovarianceWork {
  static constexpr int64_t kMostSums = int64_t{16} << 20;  // 128 MiB

  CovarianceRequest<T> request;
  int64_t transition_size;
  Sweepers sweepers;
  LogProductModel model;
  LogHistory history;
  T* slopes;           ///< By position.
  double* means;       ///< By sequence.
  double* block_sums;  ///< Each block's part of Transition's slopes, with the moves transposed.

  CovarianceWork(const Call& call, Arena& arena, CovarianceJob job)
      : request(call, job),
        transition_size(int64_t{request.layout.tags + kFirstMoveRow} * request.layout.tags),
        sweepers(request.layout,
                 lesser(kMostStridingBlocks, request.counts_moves ? ceil_div(kMostSums, transition_size) : INT64_MAX),
                 arena),
        model(request.layout.tags, request.has_move_values, request.needs_backward, arena),
        history(model.tags, request.layout.rows, request.kind, arena),
        slopes(request.needs_backward ? arena.take<T>(request.layout.rows, model.tags) : nullptr),
        means(arena.take<double>(request.layout.sequences)),
        block_sums(request.counts_moves ? arena.take<double>(sweepers.grid.blocks, transition_size) : nullptr) {}

  OPDOCK_KERNEL_INLINE double factor() const {
    return reduction_factor(request.reduction, request.layout.sequences,
                            static_cast<int64_t>(sweepers.index.summary->steps));
  }
};

// It takes its sequences in order, so its sums have the same bits on every run.
template <class T, PathValue kValue>
__global__ void __launch_bounds__(kBlockThreads, 2) find_covariances(CovarianceWork<T> work) {
  const CovarianceRequest<T>& request = work.request;
  const int tags = request.layout.tags;
  double* const sums = work.block_sums ? work.block_sums + blockIdx.x * work.transition_size : nullptr;
  for (int64_t at = Block::rank(); sums && at < work.transition_size; at += Block::size()) sums[at] = 0;
  Block::sync();
  for (int64_t index = blockIdx.x; index < request.layout.sequences; index += gridDim.x) {
    const LiveSteps<IndexedRows> steps = work.sweepers.steps_of(index);
    const IndexedSequence& sequence = steps.rows.sequence;
    const Slopes<T> slopes{work.slopes ? work.slopes + sequence.first * tags : nullptr,
                           sums ? sums + kFirstMoveRow * tags : nullptr, tags, request.weight_of(index, work.factor()),
                           request.offset_of(index)};
    double mean = sequence.bad ? kNaN<double> : 0;
    if (steps.count > 0) {
      mean = LogCovariances<Block, T, kValue, IndexedRows>(request, work.model, work.history.from(sequence.first),
                                                           work.sweepers.rows.get(), steps, slopes)
                 .run(sequence.partial);
      if (Block::rank() == 0) request.counters.add_one(Method::log_domain);
    }
    if (Block::rank() == 0) work.means[index] = mean;
    for (int tag = Block::rank(); sums && tag < tags && (steps.count > 0 || sequence.bad); tag += Block::size()) {
      sums[kStartRow * tags + tag] += sequence.bad ? kNaN<T> : slopes.of_steps[tag];
      sums[kEndRow * tags + tag] += sequence.bad ? kNaN<T> : slopes.of_steps[(steps.count - 1) * tags + tag];
    }
    Block::sync();
  }
}

// The threads stride over each output.
template <class T>
__global__ void write_covariances(CovarianceWork<T> work) {
  const CovarianceRequest<T>& request = work.request;
  const Layout& layout = request.layout;
  const StepIndex& index = work.sweepers.index;
  const int tags = layout.tags;
  for (int64_t at = thread_in_grid(); request.emission_slopes && at < layout.rows * tags; at += threads_in_grid()) {
    const Step step(index, at / tags, layout.rows);
    const T otherwise = !step.exists || step.sequence.bad ? kNaN<T> : 0;
    request.emission_slopes.set(step.exists ? step.position.row * tags + at % tags : at,
                                step.live ? work.slopes[at] : otherwise);
  }
  for (int64_t at = thread_in_grid(); work.block_sums && at < work.transition_size; at += threads_in_grid()) {
    double total = index.is_broken() ? kNaN<double> : 0;
    for (int64_t block = 0; block < work.sweepers.grid.blocks; ++block)
      total += work.block_sums[block * work.transition_size + at];
    const int64_t to = at / tags - kFirstMoveRow;
    request.transition_slopes.set(to < 0 ? at : (kFirstMoveRow + at % tags) * tags + to, static_cast<T>(total));
  }
  if (!request.means) return;
  if (request.reduction == Reduction::none) {
    for (int64_t at = thread_in_grid(); at < layout.sequences; at += threads_in_grid())
      request.means[at] = static_cast<T>(work.means[at]);
  } else if (blockIdx.x == 0) {
    const double total = team_total<Block>(work.means, layout.sequences);
    if (Block::rank() == 0) *request.means = static_cast<T>(total * work.factor());
  }
}

template <class T>
class Covariances {
 public:
  Covariances(const Call& call, Arena& arena, CovarianceJob job) : call_(call), work_(call, arena, job) {}

  void run() const {
    const CovarianceRequest<T>& request = work_.request;
    launch_preparation<T>(call_, request, request.kind, work_.model, work_.sweepers.index);
    request.kind == PathValue::given
        ? launch<find_covariances<T, PathValue::given>>(call_, work_.sweepers.grid, work_)
        : launch<find_covariances<T, PathValue::surprisal>>(call_, work_.sweepers.grid, work_);
    const int64_t slopes = greater(request.layout.rows * request.layout.tags, work_.transition_size);
    launch<write_covariances<T>>(call_, striding_grid(request.needs_backward ? slopes : request.layout.sequences + 1),
                                 work_);
  }

 private:
  const Call& call_;
  CovarianceWork<T> work_;
};

template <class T>
struct SamplingWork {
  Sampling<T> sampling;
  Sweepers sweepers;
  LogProductModel model;
  LogHistory history;

  SamplingWork(const Call& call, Arena& arena)
      : sampling(call),
        sweepers(sampling.layout, kMostStridingBlocks, arena),
        model(sampling.layout.tags, /*with_values=*/false, /*with_reversed=*/true, arena),
        history(model.tags, sampling.layout.rows, PathValue::none, arena) {}
};

// The paths are all -1 beforehand.
template <class T>
__global__ void __launch_bounds__(kBlockThreads, 2) draw_samples(SamplingWork<T> work, opdock_fault* record) {
  const Sampling<T>& sampling = work.sampling;
  for (int64_t index = blockIdx.x; index < sampling.layout.sequences; index += gridDim.x) {
    const LiveSteps<IndexedRows> steps = work.sweepers.steps_of(index);
    if (steps.count == 0) continue;
    sample_in_logs<Block>(sampling, work.model, work.history.from(steps.rows.sequence.first), work.sweepers.rows.get(),
                          steps);
    if (Block::rank() == 0) sampling.counters.add_one(Method::log_domain);
    for (int64_t sample = Block::rank(); sample < sampling.samples; sample += Block::size()) {
      Fault fault;
      if (!sampling.review_noise(sample, steps, fault)) raise(record, fault);
    }
    Block::sync();
  }
}

template <class T>
class Samples {
 public:
  Samples(const Call& call, Arena& arena) : call_(call), work_(call, arena) {}

  void run() const {
    const Sampling<T>& sampling = work_.sampling;
    if (sampling.samples > 0) fill_bytes(call_, sampling.paths, sampling.samples * sampling.layout.rows, -1);
    launch_preparation<T>(call_, sampling, PathValue::none, work_.model, work_.sweepers.index);
    launch<draw_samples<T>>(call_, work_.sweepers.grid, work_, call_.fault());
  }

 private:
  const Call& call_;
  SamplingWork<T> work_;
};

template <class T>
__global__ void __launch_bounds__(kBlockThreads, 2) sweep_for_spans(Spans<T> spans, Sweepers sweepers) {
  for (int64_t index = blockIdx.x; index < spans.layout.sequences; index += gridDim.x) {
    const LiveSteps<IndexedRows> steps = sweepers.steps_of(index);
    if (steps.count > 0) spans.template sweep<Block>(index, steps, sweepers.rows.get());
    Block::sync();
  }
}

// A thread for each span.
template <class T>
__global__ void __launch_bounds__(kBlockThreads, 2)
    weigh_spans(Spans<T> spans, Sweepers sweepers, opdock_fault* record) {
  Fault fault;
  if (thread_in_grid() == 0 && !spans.offsets.check(0, fault)) raise(record, fault);
  const auto steps_of = [&](int64_t sequence) { return sweepers.steps_of(sequence); };
  for (int64_t span = thread_in_grid(); span < spans.count; span += threads_in_grid()) {
    typename Spans<T>::Place place{};
    spans.probabilities[span] = kNaN<T>;
    if (sweepers.index.is_broken()) continue;
    if (spans.locate(span, steps_of, place, fault)) {
      spans.probabilities[span] = static_cast<T>(spans.probability(span, place, steps_of(place.sequence)));
    } else if (!sweepers.index.sequences[place.sequence].bad) {
      raise(record, fault);
    }
  }
}

template <class T>
class SpanProbabilities {
 public:
  SpanProbabilities(const Call& call, Arena& arena)
      : call_(call), spans_(call, arena), sweepers_(spans_.layout, kMostStridingBlocks, arena) {}

  void run() const {
    launch_preparation<T>(call_, spans_, PathValue::none, spans_.model, sweepers_.index);
    launch<sweep_for_spans<T>>(call_, sweepers_.grid, spans_, sweepers_);
    launch<weigh_spans<T>>(call_, striding_grid(spans_.count + 1), spans_, sweepers_, call_.fault());
  }

 private:
  const Call& call_;
  Spans<T> spans_;
  Sweepers sweepers_;
};

const Registration kCovariances(CovarianceOps<Covariances>::entries());
const Registration kSamples(kernels<Samples>("crf_sample"));
const Registration kSpans(kernels<SpanProbabilities>("crf_span_probability"));

OPDOCK_KERNELS_END
