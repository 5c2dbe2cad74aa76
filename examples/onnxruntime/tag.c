/* Runs a tagger from export_tagger.py in ONNX Runtime, with no Python.
 *
 *   cc tag.c -lonnxruntime -o tag
 *   ./tag standard.onnx < sentences
 *   ./tag fast.onnx PREFIX/lib/opdock/adapters/libopdock_onnxruntime.so < sentences
 *
 * Each line has two numbers for each subword: its id, and 1 if it begins a word or else 0. The program prints a line
 * with each word's tag. */
#include <inttypes.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>

enum { kMostSubwords = 512, kLongestLine = 16 * kMostSubwords };

static const OrtApi* api;

static void check(OrtStatus* status) {
  if (!status) return;
  fprintf(stderr, "%s\n", api->GetErrorMessage(status));
  exit(1);
}

static OrtValue* row_of(const OrtMemoryInfo* cpu, int64_t* numbers, int64_t count) {
  const int64_t shape[] = {1, count};
  OrtValue* row = NULL;
  check(api->CreateTensorWithDataAsOrtValue(cpu, numbers, count * sizeof *numbers, shape, 2,
                                            ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, &row));
  return row;
}

static void tag(OrtSession* session, const OrtMemoryInfo* cpu, char* line) {
  int64_t ids[kMostSubwords];
  int64_t attended[kMostSubwords];
  int64_t begins_word[kMostSubwords];
  int64_t count = 0;
  for (char* rest = NULL; count < kMostSubwords; ++count) {
    ids[count] = strtoll(line, &rest, 10);
    if (rest == line) break;
    begins_word[count] = strtoll(rest, &line, 10);
    attended[count] = 1;
  }
  const char* const input_names[] = {"input_ids", "attention_mask", "is_first_subword"};
  const char* const output_names[] = {"tags"};
  OrtValue* inputs[] = {row_of(cpu, ids, count), row_of(cpu, attended, count), row_of(cpu, begins_word, count)};
  OrtValue* output = NULL;
  check(api->Run(session, NULL, input_names, (const OrtValue* const*)inputs, 3, output_names, 1, &output));

  int64_t* tags = NULL;
  check(api->GetTensorMutableData(output, (void**)&tags));
  for (int64_t at = 0; at < count; ++at) {
    if (begins_word[at]) printf("%" PRId64 " ", tags[at]);
  }
  printf("\n");
  api->ReleaseValue(output);
  for (int index = 0; index < 3; ++index) api->ReleaseValue(inputs[index]);
}

int main(int count, char** words) {
  if (count < 2) {
    fprintf(stderr, "usage: tag MODEL [LIBRARY] < SENTENCES\n");
    return 2;
  }
  api = OrtGetApiBase()->GetApi(17);
  OrtEnv* environment = NULL;
  OrtSessionOptions* options = NULL;
  OrtSession* session = NULL;
  OrtMemoryInfo* cpu = NULL;
  check(api->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "tag", &environment));
  check(api->CreateSessionOptions(&options));
  if (count > 2) check(api->RegisterCustomOpsLibrary_V2(options, words[2]));
  check(api->CreateSession(environment, words[1], options, &session));
  check(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &cpu));

  char line[kLongestLine];
  while (fgets(line, sizeof line, stdin)) tag(session, cpu, line);

  api->ReleaseMemoryInfo(cpu);
  api->ReleaseSession(session);
  api->ReleaseSessionOptions(options);
  api->ReleaseEnv(environment);
  return 0;
}
