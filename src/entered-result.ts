import { isPastSafe, numbersIn } from './numbers';
import type { Json } from './protocol';

/**
 * The result that a person has entered for a call that did happen. The tool's `undo` is given it, so a JSON object or
 * list is parsed. Anything else stays text, and so does JSON with a number that parsing may have rounded.
 */
export function enteredResult(text: string): Json {
  try {
    const parsed = JSON.parse(text) as Json;
    return typeof parsed === 'object' && parsed && !numbersIn(parsed).some(isPastSafe) ? parsed : text;
  } catch {
    return text;
  }
}
