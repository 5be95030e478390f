/** The values of flags. */
import { InvalidArgumentError } from 'commander';
import ms from 'ms';
import { numeralsIn } from '../activities/tool/json';
import { LARGE_INTEGER, losesDigits } from '../numbers';
import type { Json, JsonObject, Labels } from '../protocol';

function expected(what: string): never {
  throw new InvalidArgumentError(`Expected ${what}.`);
}

export const text = (value: string): string => (value.trim() ? value : expected('some text'));
export const whole = (value: string): number => (/^\d+$/.test(value) ? Number(value) : expected('a whole number'));
export const amount = (value: string): number =>
  /^\d*\.?\d+$/.test(value) ? Number(value) : expected('a number such as 0.50');
export const port = (value: string): number =>
  whole(value) > 0 && whole(value) < 65_536 ? whole(value) : expected('a port from 1 to 65535');

export function origin(value: string, earlier: string[] = []): string[] {
  const isWebAddress = /^https?:\/\//i.test(value) && URL.canParse(value);
  return isWebAddress ? [...earlier, new URL(value).origin] : expected('an address such as https://agents.example.com');
}

export const names = (value: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...value.split(/[\s,]+/).filter(Boolean),
];

export function quota(value: string, earlier: Record<string, number> = {}): Record<string, number> {
  const [, tool, calls] = /^([\w-]+)=(\d+)$/.exec(value) ?? expected('a tool and a number, such as run_shell=3');
  return { ...earlier, [tool!]: Number(calls) };
}

export function label(value: string, earlier: Labels = {}): Labels {
  const [, name, text] = /^([^=]+)=(.+)$/s.exec(value) ?? expected('a name and a value, such as tenant=acme');
  return Object.hasOwn(earlier, name!) ? expected('each name once') : { ...earlier, [name!]: text! };
}

function parseJson(value: string, what: string): Json {
  let parsed: Json;
  try {
    parsed = JSON.parse(value) as Json;
  } catch (error) {
    expected(`${what} (${(error as Error).message})`);
  }
  return numeralsIn(value).some(losesDigits) ? expected(`${what} (${LARGE_INTEGER})`) : parsed;
}

export const json = (value: string): Json => parseJson(value, 'JSON');

export function jsonObject(value: string): JsonObject {
  const parsed = parseJson(value, 'a JSON object');
  return typeof parsed === 'object' && parsed && !Array.isArray(parsed) ? parsed : expected('a JSON object');
}

/** A time ago, such as `24h`, or an ISO date. */
export function since(value: string): Date {
  const ago = /^\d.*[a-z]$/i.test(value) ? ms(value as ms.StringValue) : NaN;
  const date = new Date(/^\d{4}-\d\d-\d\d/.test(value) ? value : Date.now() - ago);
  return Number.isNaN(date.getTime()) ? expected('a time ago such as 24h or 7d, or a date such as 2025-01-31') : date;
}
