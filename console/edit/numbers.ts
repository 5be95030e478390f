/** Writes numbers and sums of money, and reads them from what a person has typed. It guesses at nothing. */
import type { Money } from '../../src/agent/money';
import { formatNumber, shiftOf, shownAmount } from '../../src/amounts';
import type { Schema } from './schema';

/** A number keeps this many digits exactly. */
const MAX_DIGITS = 15;

export const shownNumber = (value: number, { 'x-money': money }: Schema): string =>
  money ? shownAmount(value, money) : String(value);

/** As it stands in a field. */
export const typedNumber = (value: number, schema: Schema): string =>
  formatNumber(value, schema['x-money'], { useGrouping: false });

export const moneyHint = (money: Money): string => `In ${money.currency}, such as ${(120).toFixed(money.decimals)}`;

function withoutCurrency(text: string, { currency }: Money): string {
  const parts = new Intl.NumberFormat('en', { style: 'currency', currency }).formatToParts(0);
  const sign = [currency, parts.find(({ type }) => type === 'currency')!.value].find((each) => text.startsWith(each));
  return text.slice(sign?.length).trim();
}

/** The number as the tool takes it, or a sentence that says what is wrong with the text. */
export function readNumber(typed: string, schema: Schema): number | string {
  const money = schema['x-money'];
  const text = money ? withoutCurrency(typed.trim(), money) : typed.trim();
  const decimals = money && (schema.type !== 'integer' || money.unit === 'minor') ? money.decimals : undefined;
  const maxDecimals = decimals ?? (schema.type === 'integer' ? 0 : Infinity);
  if (text.includes(','))
    return `A comma can be read in two ways. Write ${maxDecimals > 0 ? '1000 or 12.50' : '1000'}, with no comma.`;
  const [, whole, fraction = ''] = /^-?(\d+)(?:\.(\d+))?$/.exec(text) ?? [];
  if (whole === undefined) return `Write only a number, such as ${maxDecimals > 0 ? '120 or 12.50' : '120'}.`;
  if (fraction.length > maxDecimals)
    return maxDecimals > 0
      ? `Write at most ${maxDecimals} digits after the point.`
      : 'Write a whole number, with no point.';
  const value = Number(`${text}e${shiftOf(money)}`);
  const isExact = fraction ? (whole + fraction).replace(/^0+/, '').length <= MAX_DIGITS : true;
  if (!isExact || Math.abs(value) > Number.MAX_SAFE_INTEGER) return 'This number has too many digits.';
  return whyOutOfRange(value, schema) ?? value;
}

function whyOutOfRange(value: number, schema: Schema): string | undefined {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum = -Infinity, exclusiveMaximum = Infinity } = schema;
  const mustBe = (relation: string, bound: number) => `This must be ${relation} ${shownNumber(bound, schema)}.`;
  if (value <= exclusiveMinimum) return mustBe('more than', exclusiveMinimum);
  if (value >= exclusiveMaximum) return mustBe('less than', exclusiveMaximum);
  if (value < minimum) return mustBe('at least', minimum);
  return value > maximum ? mustBe('at most', maximum) : undefined;
}
