// Implements aten.h with the `torch` of a Python installation, whose C++ interface changes with
// every release. opdiff/aten.py makes the calls in a child process, and describes the messages.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "backends/client/spawn.h"
#include "backends/torch/aten.h"
#include "backends/torch/errors.h"
#include "nlohmann/json.hpp"

namespace opdiff::aten {
namespace {

using Json = nlohmann::json;

class Python {
 public:
  static Python& Get() {
    static auto* const python = new Python;
    return *python;
  }

  // `bytes` are sent after the request, and replaced by those that follow the answer.
  Json Call(Json request, std::string& bytes) {
    const absl::MutexLock lock(mutex_);
    request["free"] = std::exchange(freed_, {});
    request["bytes"] = bytes.size();
    const std::string line = request.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
    Send(line);
    Send(bytes);
    std::string text;
    for (int byte = 0; (byte = std::fgetc(answers_)) != '\n'; text += static_cast<char>(byte)) {
      if (byte == EOF) EndLikeTheChild();
    }
    Json answer = Json::parse(text);
    bytes.resize(answer.value("bytes", size_t{0}));
    if (std::fread(bytes.data(), 1, bytes.size(), answers_) != bytes.size()) EndLikeTheChild();
    return answer;
  }

  Json Call(Json request) {
    std::string none;
    return Call(std::move(request), none);
  }

  void Free(int64_t id) {
    const absl::MutexLock lock(mutex_);
    freed_.push_back(id);
  }

 private:
  Python() {
    const char* python = std::getenv("OPDIFF_PYTHON");
    int ends[2];
    absl::StatusOr<pid_t> child = Invalid("$OPDIFF_PYTHON names no Python that has torch");
    if (python != nullptr && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
      // With -m, Python imports from its working folder first.
      child = Spawn({python, "-m", "opdiff.aten"},
                    {.input = ends[1], .working_folder = "/", .group = getpgrp()});
    }
    if (!child.ok()) {
      std::cerr << child.status().message() << "\n";
      std::_Exit(2);
    }
    close(ends[1]);
    child_ = *child;
    socket_ = ends[0];
    answers_ = fdopen(socket_, "r");
  }

  void Send(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t sent = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) EndLikeTheChild();
      bytes.remove_prefix(std::max<ssize_t>(sent, 0));
    }
  }

  // Its crash is then this backend's, with the stack that it has printed.
  [[noreturn]] void EndLikeTheChild() const {
    int status = 0;
    waitpid(child_, &status, 0);
    if (WIFSIGNALED(status)) {
      std::signal(WTERMSIG(status), SIG_DFL);
      std::raise(WTERMSIG(status));
    }
    std::_Exit(WEXITSTATUS(status));
  }

  pid_t child_ = 0;
  int socket_ = -1;
  std::FILE* answers_ = nullptr;
  absl::Mutex mutex_;
  std::vector<int64_t> freed_;
};

}  // namespace

struct Handle {
  explicit Handle(const Json& answer) : id(answer["id"]), dims(answer["dims"].get<Dims>()) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { Python::Get().Free(id); }

  int64_t id;
  Dims dims;
};

namespace {

struct Encoder {
  using Encoded = absl::StatusOr<Json>;

  Encoded operator()(const auto& plain) const { return Json(plain); }
  Encoded operator()(std::monostate) const { return Json(); }
  Encoded operator()(double number) const { return Json{{"float", absl::StrFormat("%a", number)}}; }
  Encoded operator()(DType dtype) const { return Json{{"dtype", Name(dtype)}}; }
  Encoded operator()(const Value& value) const {
    ABSL_RETURN_IF_ERROR(value.status());
    return Json{{"tensor", value.handle().id}};
  }
  Encoded operator()(const std::optional<Value>& value) const {
    return value ? (*this)(*value) : Json();
  }
  Encoded operator()(const Values& values) const { return Each(values); }
  Encoded operator()(const OptionalValues& values) const { return Each(values); }

  Encoded Each(const auto& values) const {
    Json list = Json::array();
    for (const auto& value : values) {
      ABSL_ASSIGN_OR_RETURN(list.emplace_back(), (*this)(value));
    }
    return list;
  }
};

absl::Status ErrorOf(std::string_view name, const Json& answer) {
  if (answer.contains("unsupported")) {
    return Unsupported("aten::", name, ": ", answer["unsupported"].get<std::string>());
  }
  return answer.contains("error") ? Explain(name, answer["error"].get<std::string>())
                                  : absl::OkStatus();
}

}  // namespace

void SetThreads(int count) { Python::Get().Call({{"do", "set_threads"}, {"count", count}}); }

Value::Value(const Tensor& tensor) {
  std::string bytes(tensor.bytes());
  const Json answer = Python::Get().Call(
      {{"do", "write"}, {"dtype", Name(tensor.dtype())}, {"dims", tensor.dims()}}, bytes);
  status_ = ErrorOf("empty", answer);
  if (status_.ok()) handle_ = std::make_shared<const Handle>(answer);
}

Dims Value::dims() const { return status_.ok() ? handle_->dims : Dims(); }

absl::StatusOr<Tensor> Value::Read() const {
  ABSL_RETURN_IF_ERROR(status_);
  if (const absl::Status shape = CheckDims(dims()); absl::IsInvalidArgument(shape)) {
    return absl::InternalError(absl::StrCat("ATen's result is malformed: ", shape.message()));
  }
  std::string bytes;
  const Json answer = Python::Get().Call({{"do", "read"}, {"id", handle_->id}}, bytes);
  ABSL_RETURN_IF_ERROR(ErrorOf("contiguous", answer));
  const std::string type = answer["dtype"];
  const std::optional<DType> dtype = ParseDType(type);
  if (!dtype) return Unsupported("opdiff lacks the element type ", type);
  return Tensor::FromBytes(*dtype, dims(), bytes);
}

Values OpAll(std::string_view name, const std::vector<Argument>& arguments) {
  Json encoded = Json::array();
  for (const Argument& argument : arguments) {
    absl::StatusOr<Json> one = std::visit(Encoder(), argument);
    if (!one.ok()) return {one.status()};
    encoded.push_back(*std::move(one));
  }
  const Json answer = Python::Get().Call({{"do", "call"}, {"name", name}, {"arguments", encoded}});
  if (const absl::Status error = ErrorOf(name, answer); !error.ok()) return {error};
  Values results;
  for (const Json& result : answer["tensors"]) {
    results.emplace_back(std::make_shared<const Handle>(result));
  }
  return results;
}

std::string Version() { return Python::Get().Call({{"do", "version"}})["version"]; }

}  // namespace opdiff::aten
