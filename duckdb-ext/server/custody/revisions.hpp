#pragma once

#include <string>

#include "core/base/error.hpp"

namespace duckseal::custody {

struct Revision {
  uint64_t number = 0;
  std::string digest;

  /// Throws unless `next` is this revision or a later one.
  void RequireForward(const char* what, const Revision& next) const {
    if (next.number > number || (next.number == number && next.digest == digest)) return;
    const std::string found =
        next.number < number ? "the older revision " + std::to_string(next.number) : "another with the same number";
    throw Error("the server has seen revision " + std::to_string(number) + " of the " + what + ", and this is " +
                found + ". It never goes back; use your latest copy");
  }
};

/// How far the owner has gone. It outlasts a lock, since nothing may go back.
struct Revisions {
  std::string dataset_id;
  Revision dataset;
  Revision policy;

  bool HasNumbersOf(const Revisions& other) const {
    return dataset.number == other.dataset.number && policy.number == other.policy.number;
  }

  void RequireForward(const Revisions& next) const {
    if (!dataset_id.empty() && next.dataset_id != dataset_id) {
      throw Error("this is another dataset than before. Have the server restarted");
    }
    dataset.RequireForward("dataset", next.dataset);
    policy.RequireForward("policy", next.policy);
  }
};

}  // namespace duckseal::custody
