/* Runs CRFsuite's inner routines over a batch, so that no Python is timed. The routines come from python-crfsuite. */
#include <string.h>

/* The start of CRFsuite's crf1d_context_t. */
typedef struct {
  int flag, tags, steps, capacity;
  double log_partition;
  double* emission;
  double* moves;
} context;

context* crf1dc_new(int flag, int tags, int steps);
void crf1dc_delete(context*);
int crf1dc_set_num_items(context*, int steps);
void crf1dc_exp_transition(context*);
void crf1dc_exp_state(context*);
void crf1dc_alpha_score(context*);
void crf1dc_beta_score(context*);
void crf1dc_marginals(context*);
double crf1dc_score(context*, const int* labels);
double crf1dc_viterbi(context*, int* labels);

enum { VITERBI_AND_MARGINALS = 3 };

context* open_context(int tags, int steps, const double* moves) {
  context* made = crf1dc_new(VITERBI_AND_MARGINALS, tags, steps);
  crf1dc_set_num_items(made, steps);
  memcpy(made->moves, moves, sizeof(double) * tags * tags);
  return made;
}

void close_context(context* crf) { crf1dc_delete(crf); }

/* Returns the summed loss. The marginals, which make the gradients, stay in the context. */
double loss_and_marginals(context* crf, int sequences, const double* emission, const int* labels) {
  const size_t size = (size_t)crf->steps * crf->tags;
  double loss = 0;
  crf1dc_exp_transition(crf);
  for (int sequence = 0; sequence < sequences; ++sequence) {
    memcpy(crf->emission, emission + sequence * size, sizeof(double) * size);
    crf1dc_exp_state(crf);
    crf1dc_alpha_score(crf);
    crf1dc_beta_score(crf);
    crf1dc_marginals(crf);
    loss += crf->log_partition - crf1dc_score(crf, labels + (size_t)sequence * crf->steps);
  }
  return loss;
}

/* Returns the summed score of the best paths. */
double decode(context* crf, int sequences, const double* emission, int* paths) {
  const size_t size = (size_t)crf->steps * crf->tags;
  double score = 0;
  for (int sequence = 0; sequence < sequences; ++sequence) {
    memcpy(crf->emission, emission + sequence * size, sizeof(double) * size);
    score += crf1dc_viterbi(crf, paths + (size_t)sequence * crf->steps);
  }
  return score;
}
