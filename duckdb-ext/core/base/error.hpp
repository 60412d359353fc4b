#pragma once

#include <stdexcept>

namespace duckseal {

/// A fault in what the user or the host supplied. The message is shown as it is, so it never holds a key.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Stored bytes that break the format or fail authentication.
class Damaged : public Error {
 public:
  explicit Damaged(const std::string& what)
      : Error(what + ". The file is damaged or was tampered with; restore it from a trusted copy") {}
};

}  // namespace duckseal
