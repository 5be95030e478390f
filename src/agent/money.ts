/** Lets a tool's schema say that a number is a sum of money. */
import { z } from 'zod';
import type { ToolSpec } from '../protocol/requests';
import { isObject } from '../text';
import { check, options } from './definition';

export interface Money {
  /** An ISO 4217 code, such as `USD`. */
  currency: string;
  /** Whether the tool takes $1.50 as 1.5, in `major` units, or as 150, in `minor` units. */
  unit: 'major' | 'minor';
  /** The digits after the point. Default: as the currency is usually written. */
  decimals: number;
}

const KEYWORD = 'x-money';

const usualDecimals = (currency: string): number =>
  new Intl.NumberFormat('en', { style: 'currency', currency }).resolvedOptions().maximumFractionDigits!;

const moneyOptions = options({
  currency: z
    .string()
    .refine((code) => Intl.supportedValuesOf('currency').includes(code), 'expected a code such as "USD"'),
  unit: z.enum(['major', 'minor']),
  decimals: z.int().min(0).max(8).optional(),
});

/** For a number's `.meta()`, or its like in another schema. The console then shows it, and has it typed, as money. */
export function money(given: Omit<Money, 'decimals'> & Partial<Money>): { 'x-money': Money } {
  const { currency, unit, decimals } = check('money', moneyOptions, given);
  // Payment services count some currencies in hundredths although nobody writes them so. A guess would be 100 times off.
  if (unit === 'minor' && usualDecimals(currency) === 0)
    check('money', z.number(`say how many \`decimals\` your minor unit of ${currency} has`), decimals);
  return { [KEYWORD]: { currency, unit, decimals: decimals ?? usualDecimals(currency) } };
}

/** The money of the one argument that `amount` equals. A quota says nothing of its unit, so this is all that is known. */
export function moneyOfAmount(amount: number, args: unknown, schema?: ToolSpec['parameters']): Money | undefined {
  const fields = Object.entries(isObject(schema?.properties) ? schema.properties : {});
  const [only, other] = fields.filter(([name]) => isObject(args) && args[name] === amount).map(([, field]) => field);
  return isObject(only) && !other ? (only[KEYWORD] as Money | undefined) : undefined;
}

/** Some providers refuse a schema with a keyword that they do not know. */
export function withoutMoney(tool: ToolSpec): ToolSpec {
  const text = JSON.stringify(tool);
  if (!text.includes(`"${KEYWORD}":{"currency"`)) return tool;
  return JSON.parse(text, (key, value: unknown) => (key === KEYWORD ? undefined : value)) as ToolSpec;
}
