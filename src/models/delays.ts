/** How long a provider wants to be left alone, when it sends no Retry-After. */

const UNIT_MS: Record<string, number> = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000 };
const SPAN = /(\d{1,9}(?:\.\d{1,12})?) ?(ms|s|m|h)/g;

/** Such as `20ms`, `1m30.5s` or `6 seconds`. */
function spanMs(text: string): number | undefined {
  const parts = [...text.replace('milli', 'm').matchAll(SPAN)];
  return parts.length ? parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * UNIT_MS[unit!]!, 0) : undefined;
}

/** Gemini's `retryDelay`, or words such as "try again in 20s". */
export function delayInBody(body: string): number | undefined {
  const [, span] =
    /retryDelay\\?": ?\\?"([\d.]+s)/.exec(body) ??
    /(?:try again|retry) (?:in|after) (\d[\d.hms]*(?: (?:millisecond|second|minute|hour))?)/i.exec(body) ??
    [];
  return span ? spanMs(span) : undefined;
}

/** A reset comes as a span, a date, seconds from now, or seconds or milliseconds since 1970. */
function untilReset(value: string): number {
  if (!/^[\d.]+$/.test(value)) return spanMs(value) ?? Date.parse(value) - Date.now();
  const number = Number(value);
  if (number < 1e9) return number * 1_000;
  return (number < 1e12 ? number * 1_000 : number) - Date.now();
}

/** Until the limits that are used up reset. If none is, the request had more tokens than were left. */
export function delayInResetHeaders(headers: Headers): number | undefined {
  const resets = [...headers]
    .filter(([name]) => /ratelimit.*-reset/.test(name))
    .map(([name, value]) => ({ name, ms: untilReset(value), left: headers.get(name.replace('reset', 'remaining')) }))
    .filter(({ ms }) => ms >= 0);
  const groups = [
    resets.filter(({ left }) => left === '0'),
    resets.filter(({ name }) => name.includes('tokens')),
    resets.filter(({ left }) => left === null),
  ];
  const blocking = groups.find((group) => group.length > 0);
  return blocking && Math.max(...blocking.map(({ ms }) => ms));
}
