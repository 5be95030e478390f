/** Accepts arguments that have one clear meaning, and guesses at nothing else. */
import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import { describeIssues } from '../../agent/definition';
import { validatorsWording } from '../../agent/schema/mistakes';
import { isPastSafe, LARGE_INTEGER, leavesOf, losesDigits, numbersIn } from '../../numbers';
import type { JsonObject } from '../../protocol';
import { isObject } from '../../text';
import { errorText } from '../error-text';
import { callUserCode, PATIENCE_MS } from '../deadline';
import { numeralsIn, parseJson, tooDeep } from './json';
import { repairValues } from './repairs';
import { toJson } from './result';

const MAX_REPAIRS = 4;
/** How often arguments may have been encoded as text. */
const MAX_ENCODINGS = 3;

export type Parsed = { args: JsonObject } | { problem: string };

export const BROKEN_ARGUMENTS = {
  problem: 'The arguments were cut off or are not a JSON object, so the call did not run.',
};
const ROUNDED = { problem: `The call did not run: ${LARGE_INTEGER}, with the digits of its source.` };

/** Written as a rounded number prints, so a server or an SDK on the way may have parsed it and changed its digits. */
const looksRounded = (numeral: string): boolean =>
  losesDigits(numeral) && (/e/i.test(numeral) || String(Number(numeral)) === numeral);

export function parseArguments(raw: unknown): Parsed {
  let value = raw;
  for (let encodings = 0; typeof value === 'string'; encodings++) {
    const text = value;
    value = text.trim() ? parseJson(text) : null;
    if (value === undefined || encodings === MAX_ENCODINGS) return BROKEN_ARGUMENTS;
    if (numeralsIn(text).some(looksRounded)) return ROUNDED;
  }
  if (value == null || isDeepStrictEqual(value, [])) return { args: {} };
  if (!isObject(value) || tooDeep(value)) return BROKEN_ARGUMENTS;
  // Whoever parsed these has kept no record of the digits.
  return value === raw && numbersIn(value).some(isPastSafe) ? ROUNDED : { args: value as JsonObject };
}

export type Validated =
  /** `input` is for the tool's code. `args` is the JSON that gives `input` again, with its defaults where it can. */
  { args: JsonObject; input: unknown } | { problem: string };

const ONLY_AS_TEXT = ' (an integer past 2^53 fits only a field that takes a string: do not round or shorten it)';

/** As `z.coerce.number()` does. */
function wasRounded(numerals: unknown[], input: unknown): boolean {
  const rounded = new Set(numerals.map(Number));
  return numbersIn(input).some((each) => rounded.has(each));
}

/** Gives the messages that a schema does not give itself. Default: the validator's. */
export type Wording = z.core.$ZodErrorMap;

/** A schema's refinements and transforms are the user's code, and may wait on a service. */
const parse = (schema: z.ZodType, args: JsonObject, error: Wording = validatorsWording) =>
  callUserCode('Checking the arguments', PATIENCE_MS.question, () => schema.safeParseAsync(args, { error }));

export async function validate(schema: z.ZodType, given: JsonObject, wording?: Wording): Promise<Validated> {
  const args = structuredClone(given);
  try {
    for (let repairs = 0; ; repairs++) {
      const parsed = await parse(schema, args, wording);
      if (!parsed.success && repairs < MAX_REPAIRS && repairValues(args, parsed.error.issues)) continue;
      const long = leavesOf(args).filter((each) => typeof each === 'string' && losesDigits(each));
      if (!parsed.success) return { problem: describeIssues(parsed.error) + (long.length > 0 ? ONLY_AS_TEXT : '') };
      if (long.length > 0 && wasRounded(long, parsed.data))
        return { problem: `The schema would round a number${ONLY_AS_TEXT}` };
      return { input: parsed.data, args: (await stableForm(schema, parsed.data, args)) ?? args };
    }
  } catch (error) {
    return { problem: errorText(error) };
  }
}

/** A schema with a transform would change its own output again, so that output cannot stand for the arguments. */
async function stableForm(schema: z.ZodType, input: unknown, args: JsonObject): Promise<JsonObject | undefined> {
  const json = toJson(input);
  if (!isObject(json) || JSON.stringify(json) === JSON.stringify(args)) return undefined;
  const again = await parse(schema, json).catch(() => undefined);
  return again?.success && isDeepStrictEqual(again.data, input) ? json : undefined;
}
