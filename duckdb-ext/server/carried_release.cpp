#include "server/carried_release.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "core/base/host_file.hpp"
#include "core/crypto/aes.hpp"
#include "core/crypto/encoding.hpp"
#include "core/dataset/catalog.hpp"

namespace duckseal::server {
namespace {

using Json = nlohmann::json;
using Clock = custody::Lease::Clock;

}  // namespace

/// It is a line of JSON, the request, and the catalog.
int SealCarried(const custody::CarriedRelease& carried, const Secret& key, const std::string& party,
                const std::string& folder) {
  const Json values = {{"request", carried.request.Size()},          {"denied", carried.restriction.denied},
                       {"expires", carried.restriction.expires},     {"seconds", carried.lease.time.count()},
                       {"statements", carried.lease.statements},     {"owners_time", carried.owners_time},
                       {"at", carried.at.time_since_epoch().count()}};
  const std::string line = values.dump() + "\n";
  Secret plain(line.size() + carried.request.Size() + carried.stored_catalog.size());
  char* end = plain.Data();
  for (const Bytes part : {Bytes(line), carried.request.Reveal(), Bytes(carried.stored_catalog)}) {
    end += part.copy(end, part.size());
  }
  HostFile file(folder + "/duckseal-" + Hex(RandomBytes(8)) + ".carried", O_RDWR | O_CREAT | O_EXCL, 0600);
  unlink(file.Path().c_str());
  file.Write(Gcm(key).Seal(plain.Reveal(), party));
  return file.Duplicate();
}

custody::CarriedRelease OpenCarried(int descriptor, const Secret& key, const std::string& party) {
  const std::string sealed = HostFile(descriptor, "the carried release").ReadWhole(2 * kLargestCatalog);
  Secret plain(sealed.size() - std::min(sealed.size(), Gcm::kOverhead));
  if (plain.Size() == 0 || !Gcm(key).Open(sealed, party, plain.Data())) throw Error("the host has changed its file");

  Bytes rest = plain.Reveal();
  const Json values = Json::parse(rest.substr(0, rest.find('\n')));
  rest.remove_prefix(rest.find('\n') + 1);
  const size_t request_size = values.at("request");
  return {Secret(rest.substr(0, request_size)),
          std::string(rest.substr(request_size)),
          {values.at("denied"), values.at("expires")},
          {std::chrono::seconds(values.at("seconds").get<int64_t>()), values.at("statements")},
          values.at("owners_time"),
          Clock::time_point(Clock::duration(values.at("at").get<int64_t>()))};
}

}  // namespace duckseal::server
