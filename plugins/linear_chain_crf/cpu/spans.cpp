// The CPU kernel of crf_span_probability.
#include "cpu/flush_to_zero.h"
#include "cpu/groups.h"
#include "cpu/live_rows.h"
#include "span_probabilities.h"

OPDOCK_KERNELS_BEGIN

template <class T>
class SpanProbabilities {
 public:
  SpanProbabilities(const Call& call, Arena& arena)
      : call_(call),
        spans_(call, arena),
        layout_(spans_.layout),
        sequences_(layout_, arena),
        live_rows_(arena.take<int64_t>(layout_.rows)),
        steps_(arena.take<LiveSteps<LiveRows>>(layout_.sequences)),
        has_spans_(arena.take<bool>(layout_.sequences)),
        places_(arena.take<typename Spans<T>::Place>(spans_.count)),
        workers_(call, log_product_rows(layout_.tags) * int64_t{sizeof(double)}, arena) {}

  void run() {
    sequences_.survey();
    for (const Sequence& sequence : sequences_.all()) {
      steps_[sequence.index] = live_steps(layout_, sequence, live_rows_ + sequence.begin);
      has_spans_[sequence.index] = false;
    }
    spans_.offsets.require_good();
    for (int64_t span = 0; span < spans_.count; ++span) {
      Fault fault;
      if (!spans_.locate(
              span, [&](int64_t sequence) { return steps_[sequence]; }, places_[span], fault))
        throw Fault(fault);
      has_spans_[places_[span].sequence] = true;
    }

    for (int to = 0; to < spans_.model.stride; ++to) spans_.model.fill_column(spans_, PathValue::none, to);
    // The longest come first.
    call_.parallel_for(layout_.sequences, [&](int64_t rank, int worker) {
      const int64_t sequence = sequences_.all()[rank].index;
      if (!has_spans_[sequence]) return;
      const FlushToZero no_subnormals;
      spans_.template sweep<Alone>(sequence, steps_[sequence],
                                   workers_.of(worker).template take<double>(log_product_rows(layout_.tags)));
    });
    constexpr int64_t kSpansInTask = 1024;
    call_.parallel_for(ceil_div(spans_.count, kSpansInTask), [&](int64_t task, int /*worker*/) {
      for (int64_t span = task * kSpansInTask; span < lesser(spans_.count, (task + 1) * kSpansInTask); ++span)
        spans_.probabilities[span] =
            static_cast<T>(spans_.probability(span, places_[span], steps_[places_[span].sequence]));
    });
  }

 private:
  const Call& call_;
  Spans<T> spans_;
  const Layout& layout_;
  Sequences sequences_;
  int64_t* live_rows_;
  LiveSteps<LiveRows>* steps_;
  bool* has_spans_;
  typename Spans<T>::Place* places_;
  WorkerScratch workers_;
};

const Registration kSpans(kernels<SpanProbabilities>("crf_span_probability"));

OPDOCK_KERNELS_END
