/** The short form in which a ledger goes to the next execution or to a caller. It loses nothing. */
import { type EffectRecord, type EffectKind, type EffectRow, outcomeIdOf, type StoredEffects } from '../../protocol';
import { briefOf, digestOf } from '../call';

/** An unknown outcome stays whole, since readers of history look for those. */
export const staysWhole = ({ doubt }: EffectRecord): boolean => doubt !== undefined;

type Named = Pick<EffectRecord, 'callId' | 'key' | 'args'>;

/** What `Ledger.actionOf` puts after the origin. */
const endOfAction = ({ callId, key, args = {} }: Named): string =>
  key === undefined ? ` ${callId} ${digestOf(args)}` : ` key ${key}`;

const before = (text: string, end: string): string | undefined =>
  text.endsWith(end) ? text.slice(0, -end.length) : undefined;

/** Parts a record into what many calls have in common and what is its own. What can be worked out again is left out. */
export function split(record: EffectRecord): { kind: EffectKind; row: Omit<EffectRow, 'kind'> } {
  const { runId, tool, notUndone, brief, digest, undo, shared, ...own } = record;
  const { args, key, callId } = own;
  const origin = undo && before(undo.action, endOfAction(own));
  const execution = shared && before(shared.token, outcomeIdOf('', callId));
  return {
    kind: {
      runId,
      tool,
      notUndone,
      undo: undo && { agent: undo.agent, policy: undo.policy, origin },
      shared: shared && { execution, quota: shared.quota },
    },
    row: {
      ...own,
      brief: args && brief === briefOf(args) ? undefined : brief,
      digest: args && key !== undefined && digest === digestOf(args) ? undefined : digest,
      action: origin === undefined ? undo?.action : undefined,
      value: undo?.value,
      token: execution === undefined ? shared?.token : undefined,
      keyId: shared?.key,
    },
  };
}

function join({ undo, shared, ...common }: EffectKind, row: EffectRow): EffectRecord {
  const { kind: _, brief, digest, action, value, token, keyId, ...own } = row;
  const { args, key, callId } = own;
  return {
    ...common,
    ...own,
    brief: brief ?? briefOf(args ?? {}),
    digest: digest ?? (args && key !== undefined ? digestOf(args) : undefined),
    undo: undo && { agent: undo.agent, policy: undo.policy, action: action ?? undo.origin + endOfAction(own), value },
    shared: shared && { token: token ?? outcomeIdOf(shared.execution!, callId), key: keyId, quota: shared.quota },
  };
}

export function pack(records: EffectRecord[]): StoredEffects {
  const kinds = new Map<string, { index: number; kind: EffectKind }>();
  const rows = records.map((record) => {
    if (staysWhole(record)) return null;
    const { kind, row } = split(record);
    const name = JSON.stringify(kind);
    if (!kinds.has(name)) kinds.set(name, { index: kinds.size, kind });
    return { kind: kinds.get(name)!.index, ...row };
  });
  const ledger = records.filter(staysWhole);
  return kinds.size === 0
    ? { ledger }
    : { ledger, packed: { kinds: [...kinds.values()].map(({ kind }) => kind), rows } };
}

export function unpack({ ledger, packed }: StoredEffects): EffectRecord[] {
  let next = 0;
  return packed ? packed.rows.map((row) => (row ? join(packed.kinds[row.kind]!, row) : ledger[next++]!)) : ledger;
}
