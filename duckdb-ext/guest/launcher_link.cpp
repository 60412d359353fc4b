#include "guest/launcher_link.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/random.h>
#include <sys/socket.h>

#include <array>
#include <nlohmann/json.hpp>
#include <thread>

namespace duckseal::guest {
namespace {

constexpr uint16_t kPort = 5434;
constexpr int kVersion = 1;
constexpr size_t kLongestLine = 8192;
constexpr size_t kMostStrangers = 256;
constexpr time_t kSecondsForFirstLine = 10;
constexpr std::chrono::seconds kTimeToDial{30};

std::optional<Greeting> ParseGreeting(const std::string& line) try {
  const auto values = nlohmann::json::parse(line);
  if (values.at("version") != kVersion) return std::nullopt;
  return Greeting{values.at("time"), values.at("ticket"), values.at("passes_cancels"), values.at("has_stand_in")};
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

void LimitReads(const Descriptor& connection, time_t seconds) {
  const timeval limit{seconds, 0};
  setsockopt(connection.Number(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

/// A launcher whose machine has gone would otherwise keep the next one out for ever.
void NoticeSilence(const Descriptor& connection) {
  const int on = 1;
  const int seconds = 10;
  const int milliseconds = 60'000;
  setsockopt(connection.Number(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  setsockopt(connection.Number(), IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
  setsockopt(connection.Number(), IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
  setsockopt(connection.Number(), IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof milliseconds);
}

std::string NewToken() {
  std::array<uint64_t, 2> random{};
  Require(getrandom(random.data(), sizeof random, 0) == sizeof random, "make a token");
  return std::to_string(random[0]) + "-" + std::to_string(random[1]);
}

}  // namespace

LauncherLink::LauncherLink() : listener_(Listen(INADDR_ANY, kPort)) {
  std::thread([this] {
    for (;;) {
      Descriptor connection = Accept(listener_);
      const std::lock_guard lock(mutex_);
      if (strangers_ == kMostStrangers) continue;
      strangers_++;
      std::thread(&LauncherLink::Admit, this, std::move(connection)).detach();
    }
  }).detach();
}

void LauncherLink::Admit(Descriptor connection) {
  // Through QEMU a connection seems to stand before the guest has one, so the launcher speaks only after this.
  connection.WriteAll("duckseal guest " + std::to_string(kVersion) + "\n");
  LimitReads(connection, kSecondsForFirstLine);
  const std::string line = connection.ReadLine(kLongestLine).value_or("");
  LimitReads(connection, 0);
  NoticeSilence(connection);
  const std::optional<Greeting> greeting = ParseGreeting(line);

  const std::lock_guard lock(mutex_);
  strangers_--;
  if (const auto awaited = dialled_.find(line); awaited != dialled_.end() && !awaited->second) {
    awaited->second = std::move(connection);
  } else if (greeting && control_) {
    connection.WriteAll("busy\n");
  } else if (greeting) {
    control_ = std::make_shared<const Descriptor>(std::move(connection));
    greeting_ = *greeting;
  }
  has_news_.notify_all();
}

Greeting LauncherLink::Attach() {
  std::unique_lock lock(mutex_);
  has_news_.wait(lock, [&] { return control_ != nullptr; });
  return greeting_;
}

void LauncherLink::Detach() {
  const std::lock_guard lock(mutex_);
  shutdown(control_->Number(), SHUT_RDWR);
  control_.reset();
}

std::shared_ptr<const Descriptor> LauncherLink::Control() {
  const std::lock_guard lock(mutex_);
  return control_;
}

void LauncherLink::Tell(const std::string& line) {
  const std::shared_ptr<const Descriptor> control = Control();
  const std::lock_guard lock(sending_);
  if (control) control->WriteAll(line + "\n");
}

void LauncherLink::OnRequest(std::function<void(bool has_launcher)> stop) {
  std::thread([control = Control(), stop = std::move(stop)] {
    while (control->ReadLine(kLongestLine) == "stop") stop(true);
    stop(false);
  }).detach();
}

std::optional<Descriptor> LauncherLink::Dial(const std::string& target) {
  const std::string token = NewToken();
  std::unique_lock lock(mutex_);
  const auto awaited = dialled_.try_emplace(token).first;
  lock.unlock();
  Tell("connect " + target + " " + token);
  lock.lock();
  has_news_.wait_for(lock, kTimeToDial, [&] { return awaited->second.has_value(); });
  return std::move(dialled_.extract(awaited).mapped());
}

}  // namespace duckseal::guest
