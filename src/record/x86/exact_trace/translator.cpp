#include "record/x86/exact_trace/translator.h"

#include <unistd.h>

#include "base/error.h"
#include "record/session/target/procfs.h"

namespace bt::record::exact_trace {

Translator::Translator(Target& target, const TraceOptions& options, const OutputOptions& output,
                       TraceOutcome& outcome)
    : Supervisor(target, Grip::kTight, "a trace in software"),
      options_(options),
      outcome_(outcome) {
  outcome.file.emplace(output, options.product, options.first_run);
  if (target.options().observes_command()) {
    Thread& thread = threads().begin()->second;
    const auto own = static_cast<u32>(getpid());
    const auto child = static_cast<u32>(thread.id());
    traced_.try_emplace(thread.id(), thread, TaskId{child, child}, TaskId{own, own}, options,
                        *outcome.file);
    return;
  }
  std::map<pid_t, std::shared_ptr<RunningProcess>> processes;
  for (auto& [id, thread] : threads()) {
    std::shared_ptr<RunningProcess>& process = processes[TaskStatus(id).process()];
    if (!process) process = std::make_shared<RunningProcess>();
    attach(thread, process);
    thread.try_request(PTRACE_INTERRUPT);
  }
}

TracedThread& Translator::attach(Thread& thread, std::shared_ptr<RunningProcess> process) {
  const TaskStatus status(thread.id());
  const TaskId task{static_cast<u32>(status.process()), static_cast<u32>(thread.id())};
  const auto parent = static_cast<u32>(status.number("PPid"));
  TracedThread& traced =
      traced_
          .try_emplace(thread.id(), thread, task, TaskId{parent, parent}, options_, *outcome_.file)
          .first->second;
  traced.attach(std::move(process));
  return traced;
}

Translator::~Translator() {
  for (auto& [id, thread] : traced_) {
    if (target().options().observes_command()) kill(id, SIGKILL);
    thread.end_trace();
  }
}

template <class Action>
void Translator::attend(const Thread& thread, const Action& action) {
  TracedThread& traced = traced_.at(thread.id());
  try {
    action(traced);
  } catch (const Refusal& refusal) {
    if (outcome_.refusal.empty())
      outcome_.refusal = fmt::format("cannot trace {}: {}", name_of(thread.id()), refusal.reason);
    finish();  // the others first: this one may be about to attach to them
    traced.detach();
  }
  outcome_.has_fired |= traced.has_fired();
  if (outcome_.has_fired || !outcome_.file->failure().empty()) finish();
}

void Translator::on_finish() {
  for (auto& [id, thread] : traced_) thread.release();
  for (auto& [id, thread] : threads()) interrupt(thread);
}

void Translator::on_start(Thread& thread, const Thread* creator) {
  const TracedThread& parent = traced_.at(creator->id());
  // Its creator was making it when the recorder came.
  if (parent.awaited_process() &&
      TaskStatus(thread.id()).process() == static_cast<pid_t>(parent.id().pid)) {
    TracedThread& sibling = attach(thread, parent.awaited_process());
    if (is_finishing()) sibling.release();
    return on_pause(thread);
  }
  // A preloaded library can start threads in the recorder's child. They are not the program's.
  if (!parent.runs_program()) return thread.detach();
  const auto id = static_cast<u32>(thread.id());
  const TaskId task{parent.is_making_thread() ? parent.id().pid : id, id};
  TracedThread& child =
      traced_.try_emplace(thread.id(), thread, task, parent.id(), options_, *outcome_.file)
          .first->second;
  if (is_finishing() || !options_.follow_children) child.release();
  attend(thread, [&](TracedThread& traced) { traced.on_first_stop(parent); });
}

void Translator::on_exec(Thread& thread, pid_t former_id) {
  auto node = traced_.extract(former_id);
  if (!node) return;  // it has been killed meanwhile
  node.key() = thread.id();
  traced_.insert(std::move(node));
  attend(thread, [&](TracedThread& traced) { traced.on_exec(thread); });
}

void Translator::on_call_entry(Thread& thread, const Registers& registers) {
  attend(thread, [&](TracedThread& traced) { traced.on_syscall_entry(registers); });
}

void Translator::on_call_exit(Thread& thread, const Registers& registers) {
  attend(thread, [&](TracedThread& traced) { traced.on_syscall_exit(registers); });
}

void Translator::on_signal(Thread& thread, const siginfo_t& signal) {
  attend(thread, [&](TracedThread& traced) { traced.on_signal(signal); });
}

void Translator::on_pause(Thread& thread) {
  attend(thread, [](TracedThread& traced) { traced.on_pause(); });
}

void Translator::on_end(pid_t thread, bool is_stopped) {
  const auto found = traced_.find(thread);
  if (found == traced_.end()) return;
  if (!found->second.detached()) found->second.on_end(is_stopped);
  outcome_.counts += found->second.counts();
  outcome_.was_refused_input |= found->second.was_refused_input();
  if (outcome_.left_behind.empty()) outcome_.left_behind = found->second.left_behind();
  traced_.erase(found);
}

}  // namespace bt::record::exact_trace
