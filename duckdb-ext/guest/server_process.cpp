#include "guest/server_process.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "guest/reports.hpp"

namespace duckseal::guest {
namespace {

constexpr rlim_t kMostFiles = 65536;
constexpr size_t kLargestReport = UINT16_MAX;
constexpr size_t kLongestLine = size_t{1} << 20U;
constexpr int kSignalledStatus = 128;

std::vector<char*> AsPointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

bool Limit(int resource, rlim_t most) {
  const rlimit limit{most, most};
  return setrlimit(static_cast<__rlimit_resource>(resource), &limit) == 0;
}

pid_t Start(GuestSettings settings, const Descriptor& output, const Descriptor& attester) {
  const std::vector<char*> arguments = AsPointers(settings.arguments);
  const std::vector<char*> environment = AsPointers(settings.environment);
  const pid_t child = fork();
  Require(child >= 0, "start the server");
  if (child > 0) return child;
  const bool is_confined = dup2(output.Number(), STDOUT_FILENO) >= 0 && dup2(output.Number(), STDERR_FILENO) >= 0 &&
                           dup2(attester.Number(), kAttesterDescriptor) >= 0 && Limit(RLIMIT_CORE, 0) &&
                           Limit(RLIMIT_NOFILE, kMostFiles) && Limit(RLIMIT_AS, settings.memory) &&
                           setgroups(0, nullptr) == 0 && setgid(kServerUser) == 0 && setuid(kServerUser) == 0 &&
                           prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
  if (is_confined) execve(arguments[0], arguments.data(), environment.data());
  _exit(kSignalledStatus - 1);
}

/// One report for each start. Whatever a query later does to the server, it gets no other.
void Attest(const Descriptor& server, bool has_hardware, LauncherLink& link) try {
  const std::string report_data = server.Read(kReportDataSize);
  if (report_data.size() != kReportDataSize) return;
  if (has_hardware) {
    server.WriteAll(Report(report_data));
  } else if (const std::optional<Descriptor> stand_in = link.Dial("stand-in")) {
    stand_in->WriteAll(report_data);
    server.WriteAll(stand_in->Read(kLargestReport));
  }
} catch (const Error& error) {
  link.Tell(std::string("log duckseal: ") + error.what());
}

}  // namespace

int RunServer(const GuestSettings& settings, const std::string& hardware, const Greeting& greeting,
              LauncherLink& link) {
  GuestSettings of_run = settings;
  if (!hardware.empty() || greeting.has_stand_in) {
    of_run.environment.push_back("DUCKSEAL_VM_ATTESTER=" + settings.hardware);
  }
  if (greeting.passes_cancels) of_run.environment.emplace_back("DUCKSEAL_PASSES_CANCELS=1");
  WriteFile(settings.ticket_path, greeting.ticket);

  auto [output, servers_output] = SocketPair();
  auto [attester, servers_attester] = SocketPair();
  const pid_t child = Start(std::move(of_run), servers_output, servers_attester);
  servers_output = {};
  servers_attester = {};
  // Not its number, which another run could have by the time that a signal is sent.
  Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, child, 0)), "watch the server");

  std::thread([&link, has_hardware = !hardware.empty(), server = std::move(attester)] {
    Attest(server, has_hardware, link);
  }).detach();
  link.OnRequest([process = std::make_shared<Descriptor>(std::move(process))](bool has_launcher) {
    syscall(SYS_pidfd_send_signal, process->Number(), has_launcher ? SIGTERM : SIGKILL, nullptr, 0);
  });
  while (const std::optional<std::string> line = output.ReadLine(kLongestLine)) link.Tell("log " + *line);
  output = {};
  int status = 0;
  Require(waitpid(child, &status, 0) == child, "wait for the server");
  return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalledStatus + WTERMSIG(status);
}

}  // namespace duckseal::guest
