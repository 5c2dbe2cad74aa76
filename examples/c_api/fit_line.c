/* Fits a line through huber_loss and its gradient, while the host watches a folder for new versions of the plugin.
 *
 *   cc fit_line.c $(pkg-config --cflags --libs opdock) -o fit_line
 *   ./fit_line FOLDER SECONDS
 */
#include <opdock/opdock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kPoints = 64 };

static char reason[1024];
static opdock_error error = {sizeof error, sizeof reason, reason};

static void require(opdock_status status) {
  if (status == OPDOCK_OK) return;
  fprintf(stderr, "%s: %s\n", opdock_status_name(status), reason);
  exit(1);
}

static void log_event(void* log, const char* kind, const char* file, const char* message) {
  fprintf(log, "%s %s: %s\n", kind, file, message);
}

static DLTensor floats(float* data, int ndim, int64_t* shape) {
  return (DLTensor){.data = data, .device = {kDLCPU, 0}, .ndim = ndim, .dtype = {kDLFloat, 32, 1}, .shape = shape};
}

/* Returns the mean loss, and writes its slope for each prediction. */
static float loss_and_slopes(opdock_pinned_op* huber, float* predictions, float* targets, float* slopes) {
  float loss = 0;
  float one = 1;
  int64_t shape[] = {kPoints};
  const DLTensor x = floats(predictions, 1, shape);
  const DLTensor y = floats(targets, 1, shape);
  const DLTensor out = floats(&loss, 0, NULL);
  const DLTensor upstream = floats(&one, 0, NULL);
  const DLTensor x_gradient = floats(slopes, 1, shape);
  const opdock_value mean = {.struct_size = sizeof mean, .type = OPDOCK_VALUE_STRING, .string = "mean"};

  const opdock_named_tensor inputs[] = {{"X", &x}, {"Y", &y}, {"Out@GRAD", &upstream}};
  opdock_arguments arguments = {.struct_size = sizeof arguments,
                                .input_count = 2,
                                .inputs = inputs,
                                .attribute_count = 1,
                                .attributes = &(opdock_named_value){"reduction", &mean},
                                .output_count = 1,
                                .outputs = &(opdock_named_tensor){"Out", &out}};
  require(opdock_pinned_op_call(huber, &arguments, &error));

  opdock_pinned_op* gradient = NULL;
  require(opdock_pinned_op_gradient(huber, &gradient, &error));
  arguments.input_count = 3;
  arguments.outputs = &(opdock_named_tensor){"X@GRAD", &x_gradient};
  require(opdock_pinned_op_call(gradient, &arguments, &error));
  opdock_pinned_op_destroy(gradient);
  return loss;
}

static void fit(opdock_live_op* huber, double seconds) {
  float inputs[kPoints];
  float targets[kPoints];
  for (int point = 0; point < kPoints; ++point) {
    inputs[point] = (float)point / kPoints;
    targets[point] = 3 * inputs[point] - 1;
  }

  float weight = 0;
  float bias = 0;
  char version[64] = "";
  for (const time_t start = time(NULL); difftime(time(NULL), start) <= seconds;) {
    float predictions[kPoints];
    float slopes[kPoints];
    for (int point = 0; point < kPoints; ++point) predictions[point] = weight * inputs[point] + bias;

    /* One version serves both passes of a step. */
    opdock_pinned_op* pinned = NULL;
    require(opdock_live_op_pin(huber, &pinned, &error));
    const float loss = loss_and_slopes(pinned, predictions, targets, slopes);
    if (strcmp(version, opdock_pinned_op_version(pinned)) != 0) {
      snprintf(version, sizeof version, "%s", opdock_pinned_op_version(pinned));
      printf("version %s takes over at a loss of %.3f\n", version, loss);
      fflush(stdout);
    }
    opdock_pinned_op_destroy(pinned);

    for (int point = 0; point < kPoints; ++point) {
      weight -= 0.1F * slopes[point] * inputs[point];
      bias -= 0.1F * slopes[point];
    }
  }
  printf("y = %.2f x %+.2f\n", weight, bias);
}

int main(int count, char** words) {
  if (count != 3) {
    fputs("usage: fit_line FOLDER SECONDS\n", stderr);
    return 2;
  }
  opdock_host* host = NULL;
  opdock_live_op* huber = NULL;
  require(opdock_host_create(NULL, &host, &error));
  require(opdock_host_add_plugins(host, words[1], &error));
  require(opdock_host_set_listener(host, log_event, stderr, &error));
  require(opdock_host_watch(host, &error));
  require(opdock_live_op_create(host, "huber_loss", "1", &huber, &error));
  fit(huber, strtod(words[2], NULL));
  opdock_live_op_destroy(huber);
  opdock_host_destroy(host);
  return 0;
}
