#pragma once

#include "server/dialect/typing/typed_call.hpp"

namespace duckseal::postgres::functions {

/// `$1`, as a part of a template. Under `COLLATE "C"`, only ASCII has classes and case in PostgreSQL's patterns, which
/// ours do not know. So it is then checked to be ASCII.
std::string TextToMatch(const TypedCall& call);

/// Of that argument of the call that is being bound. Under it, only ASCII has letters.
bool HasCollationC(size_t number);

}  // namespace duckseal::postgres::functions
