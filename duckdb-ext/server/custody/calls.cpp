#include "server/custody/calls.hpp"

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"

namespace duckseal::custody {
namespace {

constexpr std::chrono::milliseconds kOneWait{20};

void CheckCancelled(const Calls::Call& call) {
  if (call.is_cancelled()) throw cxx::InterruptException("Interrupted");
}

audit::Fields RecordOf(const char* event, const Calls::Call& call) {
  audit::Fields fields = {{"event", event}, {"user", call.user.name}, {"role", call.user.role}, {"query", call.name}};
  for (size_t i = 0; i < call.arguments.size(); i++) {
    fields["$" + call.query.definition.parameters.at(i).name] = call.arguments[i].value_or("NULL");
  }
  return fields;
}

}  // namespace

/// A role's right to have an evaluator.
class Calls::Turn {
 public:
  Turn(Calls& calls, const Call& call) : calls_(calls), role_(call.user.role) {
    const Machine::Stalled waiting;
    std::unique_lock lock(calls_.mutex_);
    while (!calls_.busy_roles_.insert(role_).second) {
      CheckCancelled(call);
      calls_.turn_ended_.wait_for(lock, kOneWait);
    }
  }

  ~Turn() {
    const std::lock_guard lock(calls_.mutex_);
    calls_.busy_roles_.erase(role_);
    calls_.turn_ended_.notify_all();
  }

  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  Calls& calls_;
  const std::string role_;
};

void Calls::Run(const Call& call) {
  const Turn turn(*this, call);
  roles::Evaluator evaluator(call.query, resources_, [&](double /*done*/) { CheckCancelled(call); });
  evaluator.Accept(call.arguments);
  if (call.query.definition.is_counted) permits_.Obtain(call.user, call.name, [&] { CheckCancelled(call); });
  audit_.Record(RecordOf("call", call));
  Evaluate(call, evaluator);
}

void Calls::Evaluate(const Call& call, roles::Evaluator& evaluator) try {
  evaluator.Call(call.take);
} catch (const std::exception& error) {
  CheckCancelled(call);
  audit::Fields record = RecordOf("call_failed", call);
  record["error"] = stores::ReasonOf(error);
  audit_.RecordWhenPossible(record);
  throw SqlError("38000", "the approved query " + Quoted(call.name) +
                              " has failed. Ask the data owner, who has the reason in the audit log");
}

}  // namespace duckseal::custody
