#include "c_api/boundary.h"

#include "model/text.h"

namespace opdock::c_api {
namespace {

constexpr opdock_status status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::bad_call: return OPDOCK_BAD_CALL;
    case ErrorKind::bad_data: return OPDOCK_BAD_DATA;
    case ErrorKind::bad_file: return OPDOCK_BAD_FILE;
    case ErrorKind::not_found: return OPDOCK_NOT_FOUND;
    case ErrorKind::limit: return OPDOCK_LIMIT;
    case ErrorKind::out_of_memory: return OPDOCK_OUT_OF_MEMORY;
    case ErrorKind::device_failure: return OPDOCK_DEVICE_FAILURE;
    case ErrorKind::plugin_failure: break;
  }
  return OPDOCK_PLUGIN_FAILURE;
}

opdock_status reported(opdock_status status, std::string_view reason, opdock_error* error) {
  if (!error || !error->message || error->capacity == 0) return status;
  // A message may quote bytes that are no UTF-8, and must not be cut inside a character.
  size_t length = 0;
  for (size_t bytes = 0; !reason.empty(); reason.remove_prefix(bytes), length += bytes) {
    bytes = size_of_first_character(reason);
    const std::string_view character = bytes > 0 ? reason.substr(0, bytes) : "?";
    bytes = character.size();
    if (length + bytes >= error->capacity) break;
    character.copy(error->message + length, bytes);
  }
  error->message[length] = '\0';
  return status;
}

}  // namespace

opdock_status status_of_exception(opdock_error* error) noexcept {
  try {
    throw;
  } catch (const Error& failure) {
    return reported(status_of(failure.kind()), failure.what(), error);
  } catch (const std::bad_alloc&) {
    return reported(OPDOCK_OUT_OF_MEMORY, "out of memory", error);
  } catch (const std::filesystem::filesystem_error& failure) {
    return reported(OPDOCK_BAD_FILE, failure.what(), error);
  } catch (const std::exception& failure) {  // Such as a thread that cannot start, or a size that nothing can have.
    return reported(OPDOCK_LIMIT, failure.what(), error);
  } catch (...) {
    return reported(OPDOCK_PLUGIN_FAILURE, "a plugin let an exception out", error);
  }
}

void give_json(const std::string& text, char** json) {
  required(json, "json");
  *json = static_cast<char*>(std::memcpy(new char[text.size() + 1], text.c_str(), text.size() + 1));
}

}  // namespace opdock::c_api

const char* opdock_version() { return OPDOCK_VERSION; }

const char* opdock_status_name(opdock_status status) {
  for (const opdock::ErrorKind kind : opdock::kErrorKinds) {
    if (opdock::c_api::status_of(kind) == status) return name_of(kind).data();
  }
  return status == OPDOCK_OK ? "ok" : "unknown";
}

void opdock_json_destroy(char* json) { delete[] json; }  // NOLINT(readability-non-const-parameter): it is freed.
