#include "server/custody/calls.hpp"

#include "core/base/sql_error.hpp"
#include "core/base/text.hpp"
#include "server/roles/pinned_rows.hpp"

namespace duckseal::custody {
namespace {

constexpr std::chrono::milliseconds kOneWait{20};

void CheckCancelled(const Calls::Call& call) {
  if (call.is_cancelled()) throw cxx::InterruptException("Interrupted");
}

audit::Fields RecordOf(const char* event, const Calls::Call& call) {
  audit::Fields fields = {{"event", event}, {"user", call.user.name}, {"role", call.user.role}, {"query", call.name}};
  for (size_t i = 0; i < call.arguments.size(); i++) {
    const roles::Parameter& parameter = call.query.definition.parameters.at(i);
    const roles::CallArgument& argument = call.arguments[i];
    fields["$" + parameter.name] = parameter.IsList()
                                       ? std::to_string(argument.size() / parameter.columns.size()) + " rows"
                                       : argument.at(0).value_or("NULL");
  }
  return fields;
}

void Evaluate(const Calls::Call& call, roles::Evaluator& evaluator) try {
  evaluator.Call(call.take);
} catch (const roles::NotAsPinned& error) {
  throw SqlError("55000", std::string(error.what()) + ". Ask the parties for a new agreement");
} catch (const std::exception& error) {
  CheckCancelled(call);
  const std::string failure = "the approved query " + Quoted(call.name) + " has failed. ";
  audit::Fields record = RecordOf("call_failed", call);
  const std::string reason = stores::ReasonOf(error);
  // Only its kind, such as "Conversion Error", since the rest may quote the caller's list.
  record["error"] = call.query.definition.TakesList() ? reason.substr(0, reason.find(':')) : reason;
  call.supervision.RecordEnd({}, record);
  if (!call.supervision.IsDiscreet()) {
    throw SqlError("38000", failure + "Ask the data owner, who has the reason in the audit log");
  }
  throw SqlError("38000",
                 failure + "Nobody is told why, since that could quote a party's values. Ask each party " +
                     "to mend its files with `duckseal push --repair`, and to try it with `duckseal owner preview`");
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
  if (call.query.definition.is_counted) {
    call.supervision.ObtainPermits(call.user, call.name, [&] { CheckCancelled(call); });
  }
  call.supervision.Record(RecordOf("call", call), call.query.definition.columns_read);
  Evaluate(call, evaluator);
}

}  // namespace duckseal::custody
