#include <iostream>

#include "keys/key_file.hpp"
#include "server/session.hpp"

namespace duckseal::server {

void ServeOwner(Keeper& keeper, Link& link) {
  const Link::Frame request = link.ReadFrame(kLargestKeyFile);
  link.BeginQuery(std::chrono::hours(24));  // Loading resident tables takes what it takes.
  std::string answer = "locked";
  try {
    if (request.type == 'U') {
      Reader reader(request.body.Reveal());
      Policy policy = Policy::Parse(reader.TakeString());
      SharedSecret audit_key = Share(Secret(reader.TakeBytes(32)));
      const KeySet keys = ParseKeyFile(reader.TakeBytes(reader.Take<uint32_t>()));
      keeper.Unlock(std::move(policy), keys, std::move(audit_key));
      answer = "unlocked";
    } else if (request.type == 'L') {
      keeper.Lock();
    } else {
      throw ProtocolViolation("this server does not know that request");
    }
  } catch (const Error& error) {
    throw SqlError("55000", error.what());
  }
  std::cout << "duckseal: the owner " << answer << " the server" << std::endl;
  Message(link.out, 'C').AddString(answer);
  link.Flush();
}

}  // namespace duckseal::server
