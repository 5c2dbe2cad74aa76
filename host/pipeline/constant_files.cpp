#include "pipeline/constant_files.h"

#include <fcntl.h>

#include <set>

#include "core/wording.h"
#include "tensor_files/readers.h"

namespace opdock {
namespace fs = std::filesystem;
namespace {

// By the constants' names.
Safetensors values_in(const File& file, const fs::path& path, const std::vector<Constant>& constants) {
  std::multimap<std::string, std::string> takers;
  for (const Constant& constant : constants) {
    if (constant.file == path) takers.emplace(constant.tensor, constant.name);
  }
  Safetensors values;
  if (has_extension(path, ".npy")) {
    const Tensor only = npy_in(file);
    for (const auto& [tensor, name] : takers) values.tensors[name] = only;
    return values;
  }
  std::vector<std::string> present;
  const Tensors read = safetensors_in(file, [&](const std::string& name) {
                         return takers.contains(present.emplace_back(name));
                       }).tensors;
  for (const auto& [tensor, name] : takers) {
    if (!read.contains(tensor)) fail("it has no tensor {}{}", in_quotes(tensor), suggestion(tensor, present));
    values.tensors[name] = read.at(tensor);
  }
  return values;
}

// `read` returns whether it has put anything new in `values`.
template <class Read>
bool update_from(const fs::path& path, std::vector<Constant>& constants, const Read& read) {
  Safetensors values;
  std::optional<Error> failure;
  try {
    if (!within_file(path, [&] { return read(values); })) return false;
  } catch (const Error& error) {
    failure = error;
  }
  for (Constant& constant : constants) {
    if (constant.file != path) continue;
    constant.failure = failure;
    constant.value = failure ? Tensor() : values.tensors.at(constant.name);
  }
  return true;
}

}  // namespace

void ConstantFiles::read_now(std::vector<Constant>& constants) {
  for (const fs::path& path : files_of(constants)) {
    update_from(path, constants, [&](Safetensors& values) {
      values = values_in(File::open(path, O_NONBLOCK), path, constants);
      stamps_[path] = FileStamp(hash_of(values));
      return true;
    });
  }
}

ConstantFiles::Look ConstantFiles::read_changed(std::vector<Constant>& constants) {
  Look look;
  for (const fs::path& path : files_of(constants)) {
    look.has_changed |= update_from(path, constants, [&](Safetensors& values) {
      const FileStamp::Change change = stamps_[path].poll(
          path, [&](const File& file) { return hash_of(values = values_in(file, path, constants)); });
      look.is_being_written |= change == FileStamp::Change::being_written;
      return change == FileStamp::Change::changed;
    });
  }
  return look;
}

void require_values(const std::vector<Constant>& constants) {
  for (const Constant& constant : constants) {
    if (constant.failure) fail(constant.failure->kind(), "constants.{}: {}", constant.name, constant.failure->what());
  }
}

std::vector<fs::path> files_of(const std::vector<Constant>& constants) {
  std::set<fs::path> files;
  for (const Constant& constant : constants) files.insert(constant.file);
  files.erase(fs::path());
  return {files.begin(), files.end()};
}

}  // namespace opdock
