import type { KeyRecord, LentLedger, ToolKey } from '../../protocol';
import { keyName } from './side-effect';

export type SavedCallersKeys = Omit<LentLedger, 'unknown'>;

/** What a sub-agent has learnt of its callers' keys. They wait while it works, so only an undo makes an answer stale. */
export class CallersKeys {
  private readonly answers = new Map<string, KeyRecord>();

  constructor(readonly lent: SavedCallersKeys = { bytes: 0, keyHolders: [] }) {}

  /** Undefined until the callers have been asked. */
  about({ tool, key }: ToolKey): KeyRecord | undefined {
    return this.answers.get(keyName(tool, key));
  }

  mustAsk({ tool, key }: { tool: string; key?: string }): boolean {
    return key !== undefined && this.lent.keyHolders.length > 0 && !this.about({ tool, key });
  }

  forgetAnswers(): void {
    this.answers.clear();
  }

  /** Each caller answers for itself alone. */
  record({ tool, key }: ToolKey, answers: KeyRecord[]): void {
    this.answers.set(keyName(tool, key), {
      finished: answers.find(({ finished }) => finished)?.finished,
      timesUndone: answers.reduce((sum, { timesUndone }) => sum + timesUndone, 0),
    });
  }
}
