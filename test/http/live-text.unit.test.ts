import { LiveText } from '../../src/http/chat/live-text';

const brief = (chunks) =>
  chunks.map(({ type, delta, providerMetadata }) => (providerMetadata ? 'mark' : (delta ?? type)));
const WITHDRAWN = [' [This text was withdrawn.]', 'mark'];

test('each character is sent once, in one step and one part', () => {
  const text = new LiveText();
  const chunks = [text.draft('One'), text.draft('One two'), text.step(), text.whole('One two.')].flat();
  expect(brief(chunks)).toEqual(['start-step', 'text-start', 'One', ' two', '.', 'text-end']);
  expect(brief([...text.step(), ...text.whole('One')])).toEqual(['start-step', 'text-start', 'One', 'text-end']);
});

test('a draft that the whole reply does not continue is withdrawn', () => {
  const text = new LiveText();
  text.draft('Card 4242');
  expect(brief([...text.step(), ...text.whole('Card')])).toEqual([...WITHDRAWN, 'text-start', 'Card', 'text-end']);
});

test('an empty draft withdraws only a part that is open', () => {
  const text = new LiveText();
  expect(text.draft('')).toEqual([]);
  text.draft('One');
  expect(brief([...text.draft(''), ...text.draft('')])).toEqual(WITHDRAWN);
  text.whole('Two');
  expect(text.draft('')).toEqual([]);
});
