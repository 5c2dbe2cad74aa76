// A host whose events go to a Python function.
#pragma once

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string_view.h>
#include <opdock/host.h>

#include "gil.h"

namespace opdock::python {

class ListeningHost {
 public:
  ListeningHost(HostOptions options, nb::callable listener)
      : listener_(std::move(listener)),
        host_(std::make_unique<Host>(std::move(options))),
        subscription_(host_->subscribe([this](const Event& event) {
          const WithGil gil;
          try {
            call_python(listener_, name_of(event.kind), event.file, nb::bytes(event.message.c_str()));
          } catch (nb::python_error& error) {
            error.discard_as_unraisable("an opdock listener");
          }
        })) {}
  ListeningHost(const ListeningHost&) = delete;
  ListeningHost& operator=(const ListeningHost&) = delete;
  ~ListeningHost() {
    const WithoutGil released;
    subscription_.reset();
    host_.reset();
  }

  Host* operator->() const { return host_.get(); }
  Host& operator*() const { return *host_; }

 private:
  nb::callable listener_;
  std::unique_ptr<Host> host_;
  std::shared_ptr<void> subscription_;
};

}  // namespace opdock::python
