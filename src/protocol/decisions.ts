import { isDeeper, isObject, jsonBytes, MAX_DEPTH } from '../text';
import type { Approval, DecideSignal, Decision } from './approvals';
import type { Settled, Settlement } from './outcomes';
import { MAX_BYTES } from './sizes';

const FIELDS = new Map([
  ['approve', []],
  ['reject', []],
  ['edit', ['args']],
  ['happened', ['result']],
  ['not_happened', []],
]);
const TEXT_FIELDS = ['approvalId', 'type', 'by', 'reason', 'requestId'];
const MAX_TEXT = 2_000;

/** Anyone can send a signal, so nothing about it is trusted. Returns it, or what is wrong with it. */
export function parseDecision(
  signal: unknown,
  limits: { reply: number; result: number } = MAX_BYTES,
): DecideSignal | string {
  if (!isObject(signal) || typeof signal.approvalId !== 'string') return 'A decision is an object with an approvalId.';
  const own = FIELDS.get(signal.type as string);
  if (!own) return `A decision's type is one of: ${[...FIELDS.keys()].join(', ')}.`;

  const given = Object.entries(signal).filter(([field, value]) => value != null || own.includes(field));
  // An approval that carries `args` was meant as an edit: running the old arguments would be the worst reading.
  const stray = given.find(([field]) => !TEXT_FIELDS.includes(field) && !own.includes(field));
  if (stray) return `A decision of type "${signal.type as string}" has no field "${stray[0].slice(0, 50)}".`;
  const missing = own.find((field) => signal[field] === undefined);
  if (missing) return `A decision of type "${signal.type as string}" needs "${missing}".`;
  const notText = given.find(
    ([field, value]) => !own.includes(field) && (typeof value !== 'string' || value.length > MAX_TEXT),
  );
  if (notText) return `"${notText[0]}" must be text of at most ${MAX_TEXT} characters.`;
  if (isDeeper(signal)) return `The decision is nested more than ${MAX_DEPTH} deep.`;
  const maxBytes = signal.type === 'edit' ? limits.reply : limits.result;
  if (jsonBytes(signal) > maxBytes) return `The decision is over the limit of ${maxBytes} bytes.`;
  return Object.fromEntries(given) as DecideSignal;
}

/** Two approvers are the same person if this is the same for both. */
export const personOf = (by: string): string => by.normalize('NFKC').trim().toLowerCase();

/** An edit voids the approvals before it, and is its author's approval of the new arguments. */
export function approversAfter({ approvedBy = [] }: Approval, { type, by = '' }: Decision): string[] {
  const earlier = type === 'edit' ? [] : approvedBy;
  return personOf(by) ? [...earlier, by] : earlier;
}

/** A settlement, or what is wrong with it. */
export function parseSettlement(value: unknown): Settlement | string {
  if (!isObject(value) || (value.type !== 'happened' && value.type !== 'not_happened'))
    return "A settlement's type is happened or not_happened.";
  const parsed = parseDecision({ ...value, approvalId: '' });
  if (typeof parsed === 'string') return parsed;
  const { approvalId, requestId, ...settlement } = parsed;
  return settlement as Settlement;
}

/** The payload of a `settled` signal, or undefined if it is anything else. */
export function parseSettled(signal: unknown): Settled | undefined {
  if (!isObject(signal) || typeof signal.id !== 'string') return undefined;
  const settlement = parseSettlement(signal.settlement);
  return typeof settlement === 'string' ? undefined : { id: signal.id, settlement };
}
