/** Keeps the ledger within its size. Each entry is measured once, so a write costs the same however many came before. */
import { jsonBytes } from '../../text';
import { split, staysWhole } from './packing';
import { isUnknown, type SideEffect, toRecord } from './side-effect';

interface Size {
  bytes: number;
  /** What the entry shares with others, which is stored once for them all. */
  kind?: { json: string; bytes: number };
}

type Measure = (effect: SideEffect) => Size;

/** An entry is never changed in place, so its size stays true. */
function remembered(measure: Measure): Measure {
  const sizes = new WeakMap<SideEffect, Size>();
  return (effect) => {
    if (!sizes.has(effect)) sizes.set(effect, measure(effect));
    return sizes.get(effect)!;
  };
}

/** The size leaves out `unknown`, so that a ledger fills up at the same call as it did before that field was stored. */
export const wholeSize = remembered((effect) => ({ bytes: jsonBytes({ ...toRecord(effect), unknown: undefined }) }));

/** An entry counts for no less than its line in the report of an undo, which has to fit into a payload too. */
export const packedSize = remembered((effect) => {
  const record = toRecord(effect);
  if (staysWhole(record)) return { bytes: jsonBytes(record) + 'null,'.length };
  const { kind, row } = split(record);
  const { runId, callId, tool, brief } = record;
  const bytes = Math.max(jsonBytes({ kind: 1_000, ...row }), jsonBytes({ runId, callId, tool, brief }));
  return { bytes, kind: { json: JSON.stringify(kind), bytes: jsonBytes(kind) } };
});

/** The number and the size of a list of entries. */
class Tally {
  count = 0;
  private sum = 0;
  private readonly kinds = new Set<string>();

  constructor(
    effects: SideEffect[],
    private readonly measure: Measure,
  ) {
    for (const effect of effects) this.add(effect);
  }

  /** With brackets and commas. */
  get bytes(): number {
    return this.sum + Math.max(this.count + 1, 2);
  }

  add(effect: SideEffect): void {
    const { bytes, kind } = this.measure(effect);
    this.count++;
    this.sum += bytes;
    if (!kind || this.kinds.has(kind.json)) return;
    this.kinds.add(kind.json);
    this.sum += kind.bytes + 1;
  }
}

/** What a list of entries takes: all of it, and the part that cannot be dropped. */
export class Room {
  readonly all: Tally;
  readonly essential: Tally;

  constructor(
    readonly effects: SideEffect[],
    measure: Measure,
  ) {
    this.all = new Tally(effects, measure);
    this.essential = new Tally(effects.flatMap(essentials), measure);
  }

  /** Appends to `effects`. */
  add(effect: SideEffect): void {
    this.effects.push(effect);
    this.all.add(effect);
    for (const each of essentials(effect)) this.essential.add(each);
  }
}

/** What must stay of an entry when space is short: an unknown outcome, a key or an undo. */
function essentials(effect: SideEffect): SideEffect[] {
  if (isUnknown(effect)) return [effect];
  if (!effect.undo && effect.key === undefined) return [];
  if (toRecord(effect).result === undefined) return [effect];
  return [
    {
      ...effect,
      outcome: effect.outcome.type === 'undo_failed' ? { ...effect.outcome, result: undefined } : { type: 'done' },
    },
  ];
}

const FORGOTTEN = 'The run forgot this change and earlier ones, for lack of room. `holdfast undo` restores them all.';

/** The last change of a file stays, so that an undo does not report that nothing stands. */
function cutDown(effects: SideEffect[]): SideEffect[] {
  const last = effects.findLast((effect) => effect.file && essentials(effect).length === 0);
  return effects.flatMap((effect): SideEffect[] =>
    effect === last ? [{ ...effect, outcome: { type: 'undo_failed', cause: FORGOTTEN } }] : essentials(effect),
  );
}

/** Cuts the older half down to its essentials if that is needed, and then all but the newest. */
export function fitted(effects: SideEffect[], maxBytes: number, measure = wholeSize): SideEffect[] {
  let kept = effects;
  for (const share of [0.5, 1]) {
    if (new Tally(kept, measure).bytes <= maxBytes) break;
    const old = Math.floor((kept.length - 1) * share);
    kept = [...cutDown(kept.slice(0, old)), ...kept.slice(old)];
  }
  return kept;
}
