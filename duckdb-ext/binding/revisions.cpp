#include "binding/binding_state.hpp"

namespace duckseal::binding {

Json UseSeenRevisions(BindingState& state, const Json& request) {
  const std::string step = request.at("step");
  if (step == "recall") {
    const SeenRevisions::Store store{request.at("folder"), request.at("endpoints")};
    return state.seen.emplace(store, request.at("location")).IsKnown();
  }
  if (!state.seen) throw Error("nothing was recalled");
  if (step == "forget") {
    state.seen->Forget();
    return {};
  }
  const SeenRevisions::Mark found{request.at("id"), request.at("revision"), request.at("digest")};
  if (step == "remember") return state.seen->Remember(found);
  if (step == "check") state.seen->Check(found);
  return state.seen->Highest(found.dataset_id);
}

}  // namespace duckseal::binding
