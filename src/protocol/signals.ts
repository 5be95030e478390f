/**
 * Parsers of the signals that Holdfast's workflows send one another. Anyone who can reach Temporal can send these too.
 * Each parser returns the payload as it came, or undefined if it is malformed, and never throws.
 *
 * They must accept all that any release has sent, and they let fields pass that they do not know.
 */
import { isDeeper, isId, isObject } from '../text';
import type { LateResult } from './activities';
import type { UndoSignal } from './chosen-undo';
import { parseSettlement } from './decisions';
import type { Message } from './messages';
import type { Usage } from './run';
import type { Adjustment, KeyNews } from './shared';
import type { EffectRecord, HandBack, StoredEffects, ThreadLeave, ThreadTurn } from './stored';
import { parseThreadClaim } from './thread-labels';

type Check = (value: unknown) => boolean;

/** Well above the depth of any arguments, and well below what would overflow the stack. */
const MAX_SIGNAL_DEPTH = 500;

const text: Check = (value) => typeof value === 'string';
const flag: Check = (value) => typeof value === 'boolean';
const number: Check = Number.isFinite;
const amount: Check = (value) => number(value) && (value as number) >= 0;
const count: Check = (value) => amount(value) && Number.isInteger(value);
/** For a field that the receiver would act on if it were there. */
const absent: Check = (value) => value === undefined;
const uuid: Check = (value) => text(value) && /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(value as string);

function oneOf(...allowed: unknown[]): Check {
  return (value) => allowed.includes(value);
}

function either(...checks: Check[]): Check {
  return (value) => checks.some((check) => check(value));
}

function both(first: Check, second: Check): Check {
  return (value) => first(value) && second(value);
}

function optional(check: Check): Check {
  return either(absent, check);
}

function listOf(check: Check): Check {
  return (value) => Array.isArray(value) && value.every(check);
}

function recordOf(check: Check): Check {
  return (value) => isObject(value) && Object.values(value).every(check);
}

function shape(fields: Record<string, Check>): Check {
  const checks = Object.entries(fields);
  return (value) => isObject(value) && checks.every(([field, check]) => check(value[field]));
}

function parserOf<Parsed>(check: Check): (value: unknown) => Parsed | undefined {
  return (value) => (check(value) && !isDeeper(value, MAX_SIGNAL_DEPTH) ? (value as Parsed) : undefined);
}

/** Whether a signal can be sent to it. Half of a surrogate pair has no UTF-8, and would fail the workflow task. */
export const isWorkflowId = (value: unknown): value is string => isId(value) && !/\p{Surrogate}/u.test(value);

/** Users' code supplies some optional texts, and may give null for none. */
const optionalText = either(text, oneOf(undefined, null));
/** JSON stores NaN as null, which adds up as 0. One bad count from a model must not cost a run its conversation. */
const measured = either(number, oneOf(null));

const usage = shape({
  modelCalls: measured,
  toolCalls: measured,
  inputTokens: measured,
  cachedTokens: measured,
  outputTokens: measured,
  tokens: measured,
  costUsd: measured,
  estimated: optional(flag),
  unpriced: optional(flag),
});

const file = shape({
  name: text,
  mediaType: text,
  kind: text,
  size: amount,
  tokens: number,
  blob: optional(text),
  data: optional(text),
});

const facts = shape({
  found: optional(listOf(text)),
  untrusted: optional(text),
  onlyFiles: optional(flag),
  byModel: optional(flag),
  origins: optional(listOf(text)),
  planted: optional(listOf(text)),
  gathered: optional(flag),
});

const message = either(
  shape({
    role: oneOf('assistant'),
    content: text,
    calls: optional(listOf(shape({ name: text, args: isObject }))),
    native: optional(shape({ author: text, refusedFiles: optional(listOf(text)) })),
  }),
  shape({
    role: oneOf('user', 'tool'),
    content: text,
    files: optional(listOf(file)),
    error: optional(shape({ kind: text, hint: optionalText })),
    leftOut: optional(listOf(text)),
    facts: optional(facts),
  }),
);

const ofCall = { runId: text, callId: text, tool: text };
const undoEntry = shape({ ...ofCall, brief: text });
const unknownOutcome = { ...ofCall, cause: text };
const toolPolicy = shape({ effect: text, timeoutMs: amount });
const sharedNames = shape({ token: text, key: optional(isWorkflowId), quota: optional(isWorkflowId) });

const settlement: Check = (value) => !text(parseSettlement(value));
const keptFile = shape({ root: text, id: text, path: text });

const ofOneEffect = {
  key: optionalText,
  digest: optionalText,
  args: optional(isObject),
  result: optionalText,
  doubt: optionalText,
  unknown: optional(oneOf('call', 'undo')),
  anyTool: optional(flag),
  file: optional(keptFile),
  outcomeId: optional(isWorkflowId),
  settlement: optional(settlement),
};

const effectRecord = shape({
  ...ofCall,
  ...ofOneEffect,
  brief: text,
  notUndone: optionalText,
  undo: optional(shape({ agent: text, policy: toolPolicy, action: text })),
  shared: optional(sharedNames),
});

const packedEffects = shape({
  kinds: listOf(
    shape({
      runId: text,
      tool: text,
      notUndone: optionalText,
      undo: optional(shape({ agent: text, policy: toolPolicy, origin: optional(text) })),
      shared: optional(shape({ execution: optional(text), quota: optional(isWorkflowId) })),
    }),
  ),
  rows: listOf(
    either(
      oneOf(null),
      shape({
        ...ofOneEffect,
        kind: count,
        callId: text,
        brief: optional(text),
        action: optional(text),
        token: optional(text),
        keyId: optional(isWorkflowId),
      }),
    ),
  ),
});

/** Each row has to lead to a kind or to a whole record. */
const storedEffects: Check = (value) => {
  if (!shape({ ledger: listOf(effectRecord), packed: optional(packedEffects) })(value)) return false;
  const { ledger, packed } = value as StoredEffects;
  if (!packed) return true;
  const { kinds, rows } = packed;
  return rows.filter((row) => !row).length === ledger.length && rows.every((row) => !row || row.kind < kinds.length);
};

const outcomeReport = shape({
  outcome: shape({ ...unknownOutcome, id: isWorkflowId, agent: text, since: text }),
  taskQueue: text,
  agents: listOf(text),
  shared: optional(sharedNames),
  reconcile: optional(shape({ policy: toolPolicy, action: text })),
});

const account = {
  runId: text,
  usage,
  unknownOutcomes: listOf(shape(unknownOutcome)),
  undo: optional(shape({ undone: listOf(undoEntry), notUndone: listOf(undoEntry), unknown: listOf(undoEntry) })),
};

const ending = either(
  shape({ ...account, status: oneOf('completed', 'stopped'), code: absent, reason: optional(text) }),
  shape({ ...account, status: oneOf('failed', 'cancelled'), code: text, message: text }),
);

const hold = shape({
  runId: isWorkflowId,
  execution: uuid,
  token: text,
  digest: optionalText,
  brief: text,
  untrusted: optional(text),
  report: outcomeReport,
});

/** The names of the labels that do not match. */
export const parseTurnRefused = parserOf<string[]>(listOf(text));

export const parseThreadLeave = parserOf<ThreadLeave>(
  shape({
    version: optional(count),
    runId: isId,
    rules: optional(count),
    overestimate: optional(measured),
    memory: optional(shape({ keep: count, messages: listOf(message), usage, doubts: listOf(effectRecord) })),
    said: optional(listOf(message)),
    claim: optional((value) => parseThreadClaim(value) !== undefined),
    unreported: optional(outcomeReport),
    undoNotice: optional(text),
    undone: optional(listOf(text)),
    idHashes: optional(listOf(text)),
  }),
);

export const parseThreadTurn = parserOf<ThreadTurn>(
  shape({
    conversation: shape({
      length: count,
      bytes: amount,
      overestimate: optional(measured),
      digest: text,
      thread: absent,
    }),
    messages: absent,
    usage,
    doubts: listOf(effectRecord),
  }),
);

export const parseHandBack = parserOf<HandBack>(
  both(
    storedEffects,
    shape({
      version: optional(count),
      firstExecution: optional(text),
      ending,
      undoneKeys: optional(recordOf(count)),
      perTool: recordOf(count),
      waitedMs: number,
      takenEvents: optional(listOf(text)),
      undoNotices: optional(listOf(text)),
      rejections: optional(
        shape({
          messages: count,
          calls: listOf(shape({ call: text, reason: optional(text) })),
          undone: optional(listOf(text)),
        }),
      ),
      unreported: optional(outcomeReport),
      wasReset: optional(flag),
      facts: optional(facts),
    }),
  ),
);

export const parseKeyNews = parserOf<KeyNews>(
  either(
    shape({ type: oneOf('undoing'), hold }),
    shape({ type: oneOf('done'), id: text, result: text }),
    shape({ type: oneOf('released'), id: text }),
    shape({ type: oneOf('unknown'), id: text, cause: text }),
  ),
);

export const parseLateResult = parserOf<LateResult>(
  shape({
    id: isWorkflowId,
    verdict: either(
      shape({
        type: oneOf('done'),
        content: text,
        files: optional(listOf(file)),
        kept: optional(keptFile),
        ref: absent,
        facts: optional(facts),
      }),
      shape({ type: oneOf('failed'), error: shape({ kind: text, message: text, hint: optionalText }) }),
      shape({ type: oneOf('unknown'), cause: text, advice: optional(text) }),
    ),
    settlement: optional(settlement),
  }),
);

const undoRequest = shape({
  requestId: text,
  calls: listOf(shape({ runId: text, callId: text, action: text })),
  by: optional(text),
  evenIfReliedOn: optional(flag),
});

export const parseUndoSignal = parserOf<UndoSignal>(
  either(undoRequest, shape({ notice: text, undone: optional(listOf(text)), calls: absent })),
);

export const parseAdjustment = parserOf<Adjustment>(shape({ token: text, amount }));

// The parts of a thread's stored state, which releases 0.1.0 and 0.2.0 took from `leave` signals unchecked.
export const parseStoredMessage = parserOf<Message>(message);
export const parseEffectRecord = parserOf<EffectRecord>(effectRecord);
export const parseUsage = parserOf<Usage>(usage);
