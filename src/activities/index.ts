import { isPastSafe, LARGE_INTEGER, numbersIn } from '../numbers';
import { type Activities, MAX_BYTES, type Pauses, type TemporalActivities } from '../protocol';
import { isObject } from '../text';
import type { Agents } from './agents';
import { type Attempt, runInfo } from './attempt';
import { refusalOf, whyUnauthorized } from './authorize';
import { checkEvent } from './tool/check-event';
import { callUserCode, PATIENCE_MS } from './deadline';
import { callModel } from './model/call-model';
import { callTool } from './tool/call-tool';
import { whyUnlisted } from './tool/find-tool';
import { reconcile } from './tool/reconcile';
import { RunningWrites } from './tool/running-writes';
import { Monitor } from './telemetry/monitor';
import { open } from './open';
import { plainIssue } from './tool/plain-issues';
import { prepareCall } from './tool/prepare-call';
import { nameTargets } from './tool/targets';
import type { Services } from './services';
import { Traces } from './telemetry/traces';
import { Transcripts } from './model/transcripts';

/** The activities that run users' code. Those that only talk to Temporal are the worker's. */
export type AgentActivities = {
  [Name in Exclude<keyof Activities, keyof TemporalActivities>]: (
    input: Parameters<Activities[Name]>[0],
    attempt: Attempt,
  ) => ReturnType<Activities[Name]>;
};

/** For activities that run with no Temporal, and so in no namespace. */
const NO_PAUSES: Pauses = { check: () => Promise.resolve({ type: 'free' }), pause: () => Promise.resolve() };

export function createActivities(
  agents: Agents,
  { logArguments = false, tracing = false } = {},
  pauses = NO_PAUSES,
): AgentActivities {
  const services: Services = {
    agents,
    transcripts: new Transcripts(),
    writes: new RunningWrites(),
    pauses,
    monitor: new Monitor(logArguments),
    traces: new Traces(tracing),
  };
  return {
    'holdfast.open': (input, attempt) => open(services, input, attempt),
    'holdfast.model': (call, attempt) => callModel(services, call, attempt),
    'holdfast.tool': (call, attempt) => callTool(services, call, attempt),
    'holdfast.reconcile': (call, attempt) =>
      reconcile(services, call, { ...attempt, runId: call.runId ?? attempt.runId }),

    'holdfast.checkPause': ({ heldAt, ...call }) => services.pauses.check(call, heldAt),

    'holdfast.restoreFile': async (file) => (await import('../tools/workspace/restore.js')).restore(file),

    'holdfast.checkEvent': (event) => checkEvent(agents, event),

    'holdfast.authorize': ({ context = {}, ...asked }) =>
      whyUnauthorized(agents, asked, { runId: asked.approval.runId, context }),

    async 'holdfast.checkEdit'(edit, attempt) {
      const run = runInfo(edit, { ...attempt, runId: edit.previewOf ?? attempt.runId });
      const unauthorized = edit.authorize && (await whyUnauthorized(agents, edit.authorize, run));
      if (unauthorized) return { unauthorized };
      const agent = agents.find(edit.agent);
      const tool = agent?.tools.get(edit.tool);
      const unlisted = whyUnlisted(agent, edit.tool);
      if (unlisted) return { error: { kind: 'not_started', message: unlisted } };
      if (!tool) return { error: { kind: 'tool_changed', message: `The tool "${edit.tool}" no longer exists.` } };
      if (!isObject(edit.args))
        return { error: { kind: 'invalid_arguments', message: 'Arguments are a JSON object.' } };
      if (numbersIn(edit.args).some(isPastSafe))
        return { error: { kind: 'invalid_arguments', message: `In the arguments, ${LARGE_INTEGER}.` } };
      const wording = edit.previewOf === undefined ? undefined : plainIssue;
      const checkTargets = edit.withTargets && nameTargets(run);
      const { foreseen: _, ...call } = await prepareCall(tool, edit.args, run, MAX_BYTES.error, {
        wording,
        checkTargets,
      });
      if ('error' in call || call.ask !== 'always') return call;
      const message = "The tool's key function fails on these arguments, so nobody can tell whether they are a repeat.";
      return { error: { kind: 'invalid_arguments', message } };
    },

    async 'holdfast.notify'(notice, attempt) {
      const definition = agents.find(notice.agent)?.definition;
      const run = runInfo(notice, { ...attempt, runId: notice.approval.runId });
      await callUserCode('onApproval', PATIENCE_MS.hook, () => definition?.onApproval?.(notice.approval, run));
    },

    async 'holdfast.onApprovalClosed'({ agent: name, context = {}, approval, latest, outcome }, attempt) {
      const agent = agents.find(name);
      if (!agent) throw new Error(agents.missing(name, attempt.taskQueue));
      await callUserCode('onApprovalClosed', PATIENCE_MS.hook, () =>
        agent.definition.onApprovalClosed?.({ ...approval, ...latest }, outcome, { runId: approval.runId, context }),
      );
    },

    async 'holdfast.onEnd'({ agent: name, context = {}, ending }, attempt) {
      const agent = agents.find(name);
      // In a rolling deploy, another worker may have the agent.
      if (!agent) throw new Error(agents.missing(name, attempt.taskQueue));
      await callUserCode('onEnd', PATIENCE_MS.hook, () =>
        agent.definition.onEnd?.(ending, { runId: ending.runId, context }),
      );
    },

    async 'holdfast.note'({ notes: given, authorize, ...caller }, attempt) {
      const message = authorize && (await whyUnauthorized(agents, authorize, runInfo(caller, attempt)));
      const notes = message ? [refusalOf(authorize, message)] : given;
      for (const note of notes) services.monitor.note(caller, note, attempt);
      if (notes.some(({ type }) => type === 'end')) services.transcripts.forget(attempt.runId);
      return notes;
    },
  };
}
