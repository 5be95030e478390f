import { useEffect, useState } from 'preact/hooks';
import type { InboxItem } from '../../src/http/types';

interface Shown {
  key: string;
  item: InboxItem;
  gone: boolean;
}

const MAX_FINISHED = 50;

const keyOf = ({ runId, id }: InboxItem) => `${id} ${runId}`;

function merged(before: Shown[], items: InboxItem[]): Shown[] {
  const all = new Map(before.map((each) => [each.key, { ...each, gone: true }]));
  for (const item of items) all.set(keyOf(item), { key: keyOf(item), item, gone: false });
  const shown = [...all.values()];
  const dropped = new Set(shown.filter(({ gone }) => gone).slice(0, -MAX_FINISHED));
  return shown.filter((each) => !dropped.has(each));
}

/** Cards keep their places, and new ones go below, so that nothing moves under a pointer that is about to click. */
export function useKept(items: InboxItem[]): { shown: Shown[]; clearFinished: () => void } {
  const [kept, setKept] = useState<Shown[]>([]);
  useEffect(() => setKept((before) => merged(before, items)), [JSON.stringify(items)]);
  return { shown: merged(kept, items), clearFinished: () => setKept(merged([], items)) };
}
