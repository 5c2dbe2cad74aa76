-- Tags words with a trained model, through LuaJIT's foreign-function interface and nothing else.
--
--   luajit tag.lua path/to/libopdock.so tagger.safetensors The ferry leaves Oslo
local ffi = require("ffi")

ffi.cdef([[
  typedef struct { uint32_t struct_size, capacity; char* message; } opdock_error;
  typedef struct { const char* name; const char* const* texts; const double* numbers; } opdock_column;
  typedef struct {
    uint32_t struct_size; size_t row_count, column_count; const opdock_column* columns;
    size_t offset_count; const int64_t* offsets;
  } opdock_rows;
  int32_t opdock_host_create(const void* options, void** host, opdock_error*);
  int32_t opdock_model_load(void* host, const char* file, const char* device, void** model, opdock_error*);
  int32_t opdock_model_predict(void* model, const opdock_rows*, void** predictions, opdock_error*);
  const char* const* opdock_predictions_labels(void* predictions);
  void opdock_host_destroy(void*);
  void opdock_model_destroy(void*);
  void opdock_predictions_destroy(void*);
]])

local opdock = ffi.load(arg[1])
local reason = ffi.new("char[1024]")
local failure = ffi.new("opdock_error", ffi.sizeof("opdock_error"), ffi.sizeof(reason), reason)
local made = ffi.new("void*[1]")

local function handle(status, destroy)
  if status ~= 0 then error(ffi.string(reason), 0) end
  return ffi.gc(made[0], destroy)
end

local host = handle(opdock.opdock_host_create(nil, made, failure), opdock.opdock_host_destroy)
local model = handle(opdock.opdock_model_load(host, arg[2], "cpu", made, failure), opdock.opdock_model_destroy)

local words = { unpack(arg, 3) }
local texts = ffi.new("const char*[?]", #words, words)
local column = ffi.new("opdock_column", "word", texts)
local rows = ffi.new("opdock_rows", ffi.sizeof("opdock_rows"), #words, 1, column)
local predictions = handle(opdock.opdock_model_predict(model, rows, made, failure), opdock.opdock_predictions_destroy)

local labels = opdock.opdock_predictions_labels(predictions)
for row, word in ipairs(words) do print(word, ffi.string(labels[row - 1])) end
