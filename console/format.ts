/** Names, numbers and times in a reader's words. */

const UNITS = Object.entries({ day: 86_400_000, hour: 3_600_000, minute: 60_000 });

/** `orderId` and `order_id` both read "Order id". */
export function words(name: string): string {
  const spaced = name
    .replace(/([a-z\d])([A-Z])/g, '$1 $2')
    .replace(/[_-]+/g, ' ')
    .trim()
    .toLowerCase();
  return spaced.replace(/^./u, (first) => first.toUpperCase()) || name;
}

export const count = (n: number, noun: string): string => `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`;

export const joined = (...parts: (string | false | 0 | undefined)[]): string => parts.filter(Boolean).join(' · ');

/** Small amounts keep two digits that are not zero, since a step often costs less than a cent. */
export function dollars(amount: number): string {
  const digits = amount > 0 && amount < 0.01 ? { maximumSignificantDigits: 2 } : {};
  return amount.toLocaleString('en', { style: 'currency', currency: 'USD', ...digits });
}

export function cost({ costUsd, unpriced }: { costUsd: number; unpriced: boolean }): string {
  if (!unpriced) return dollars(costUsd);
  return costUsd > 0 ? `At least ${dollars(costUsd)}` : 'Not known';
}

/** Rounds down, so that nobody counts on time that is not left. */
export function span(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= 2 * size) ?? ['minute', 60_000];
  return ms < size ? 'under a minute' : count(Math.floor(ms / size), unit);
}

export const moment = (at: string): string =>
  new Date(at).toLocaleString('en', { dateStyle: 'medium', timeStyle: 'short' });

/** Spells out the characters that hide or reorder text, so that a person approves what they read. */
export const revealed = (text: string): string =>
  text.replace(
    /[^\P{Cc}\t\n\r]|[\u200b\u202a-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu,
    (character) => `⟨U+${character.codePointAt(0)!.toString(16).toUpperCase().padStart(4, '0')}⟩`,
  );

export const bytes = (size: number): string =>
  size < 2 ** 20 ? `${Math.ceil(size / 1_024)} KB` : `${Number((size / 2 ** 20).toFixed(1))} MB`;
