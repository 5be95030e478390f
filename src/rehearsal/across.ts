/** Each case is played with keys and quotas of its own. This finds what they would do to the cases together. */
import { rulesOf } from '../agent/shared-ids';
import { canonical } from '../text';
import type { Act, Played } from './played';
import type { Recording } from './recording';

export interface PlayedCase {
  recording: Recording;
  played: Played;
}

interface Use extends Act, PlayedCase {
  at: number;
}

/** Changes the plays, of which there is one for each case: some of their calls now wait, and some do not act. */
export function shareKeysAndQuotas(cases: PlayedCase[]): void {
  const uses = cases.flatMap(usesOf).sort((a, b) => a.at - b.at);
  const [keys, quotas] = [new Keys(), new Quotas()];
  for (const use of uses) {
    const atKey = keys.ask(use);
    if (atKey === 'done') {
      drop(use);
      continue;
    }
    const atQuota = quotas.ask(use);
    const why = atKey ?? atQuota;
    if (why) askPerson(use, why);
    // A call that waits is taken to be approved, as it is within a case.
    const { outcome, undone } = use.effect.matches ?? {};
    if (outcome === 'failed' || undone) continue;
    keys.record(use);
    quotas.record(use);
  }
}

/** A new side effect has no time of its own, and takes that of the one before it. */
function usesOf({ recording, played }: PlayedCase): Use[] {
  let at = Date.parse(recording.startedAt);
  return played.acts.map((act) => {
    at = Math.max(at, Date.parse(act.effect.matches?.at ?? recording.startedAt));
    return { ...act, recording, played, at };
  });
}

/**
 * Where all calls and their rule are as recorded, the real key or counter has answered already. It knew more than the
 * recordings do, such as that a person had freed a key or undone a run after its end.
 */
const isAsRecorded = ({ effect, call }: Use, rule: 'key' | 'quota'): boolean =>
  effect.matches?.rules?.[rule] === rulesOf(call)?.[rule];

type KeyOutcome = 'done' | 'unknown_outcome';

interface KeyState {
  expiresAt: number;
  /** The case that acted last. Its play has applied the key to its own later calls. */
  last: Played;
  differs: boolean;
  /** By the labels of the runs that have acted. */
  outcomes: Map<string, KeyOutcome>;
}

/** The rules of `Key`, for calls that take no time. */
class Keys {
  private readonly states = new Map<string, KeyState>();

  ask(use: Use): KeyOutcome | 'repeat' | undefined {
    const state = this.stateOf(use);
    if (!state || state.last === use.played || (!state.differs && isAsRecorded(use, 'key'))) return undefined;
    const own = state.outcomes.get(labelsOf(use));
    return !own || (own === 'done' && !use.call.policy.sharedKey!.scope) ? 'repeat' : own;
  }

  record(use: Use): void {
    const { shared, policy } = use.call;
    if (!shared?.key) return;
    const { differs = false, outcomes = new Map<string, KeyOutcome>() } = this.stateOf(use) ?? {};
    const isUnknown = use.effect.matches?.outcome === 'unknown';
    this.states.set(shared.key, {
      expiresAt: isUnknown ? Infinity : use.at + policy.sharedKey!.ttlMs,
      last: use.played,
      differs: differs || !isAsRecorded(use, 'key'),
      outcomes: outcomes.set(labelsOf(use), isUnknown ? 'unknown_outcome' : 'done'),
    });
  }

  private stateOf({ call, at }: Use): KeyState | undefined {
    const state = this.states.get(call.shared?.key ?? '');
    return state && state.expiresAt > at ? state : undefined;
  }
}

const labelsOf = ({ recording }: Use): string => canonical(recording.labels ?? {});

/** The window of `Counter` as a running sum, since `Counter` adds up all its shares for each question. */
class Quotas {
  private readonly windows = new Map<string, Window>();

  ask(use: Use): 'quota' | undefined {
    const { quota } = use.call;
    if (!quota || 'problem' in quota) return undefined;
    const window = this.windows.get(quota.id) ?? { shares: [], first: 0, used: 0, differs: false };
    this.windows.set(quota.id, window);
    window.differs ||= !isAsRecorded(use, 'quota');
    while ((window.shares[window.first]?.until ?? Infinity) <= use.at)
      window.used -= window.shares[window.first++]!.amount;
    // Sums of decimal fractions are not exact.
    return window.differs && Number((window.used + quota.amount).toPrecision(12)) > quota.max ? 'quota' : undefined;
  }

  record({ call: { quota }, at }: Use): void {
    if (!quota || 'problem' in quota) return;
    const window = this.windows.get(quota.id)!;
    window.shares.push({ amount: quota.amount, until: at + quota.perMs });
    window.used += quota.amount;
  }
}

interface Window {
  /** Those before `first` no longer count. */
  shares: { amount: number; until: number }[];
  first: number;
  used: number;
  differs: boolean;
}

/** One approval holds all reasons to ask. Only a user's confirmation is apart. */
function askPerson({ played, effect, entry, approvals }: Use, why: 'quota' | 'repeat' | 'unknown_outcome'): void {
  if (approvals.some(({ from }) => !from)) return;
  const { agent, tool, args, matches } = effect;
  const wasApproved = matches?.approvals?.some(({ from, decision }) => !from && decision === 'approve');
  const approval = {
    agent,
    tool,
    args,
    why,
    ...(wasApproved ? { decision: 'approve' as const } : { waits: true as const }),
  };
  effect.needsApproval = why;
  played.approvals.push(approval);
  (entry.approvals ??= []).push(approval);
}

/** A new side effect stays in the report, since its case has stopped there and would show no difference without it. */
function drop({ played, effect, entry, approvals }: Use): void {
  if (!effect.matches) return;
  played.effects = played.effects.filter((each) => each !== effect);
  played.approvals = played.approvals.filter((each) => !approvals.includes(each));
  played.unmatched.push(effect.matches);
  Object.assign(entry, { via: 'key', result: 'Another run has done the action with this key.', approvals: undefined });
}
