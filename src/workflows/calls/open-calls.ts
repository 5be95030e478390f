import type { Call, InvalidCall, Result } from './call';

export interface SavedCalls {
  /** Those with no result yet, in their order. */
  left: (Call | InvalidCall)[];
  /** Of each result. */
  maxBytes: number;
  results: Pick<Result, 'status' | 'kind'>[];
  /** The unknown outcomes whose settlement those results tell of. */
  told: string[];
}

/** The calls of the last reply, until each has its result. */
export class OpenCalls {
  constructor(private state?: SavedCalls) {}

  /** What a shared key has said is asked again. */
  save(): SavedCalls | undefined {
    const { state } = this;
    return (
      state && { ...state, left: state.left.map((call) => ('error' in call ? call : { ...call, seen: undefined })) }
    );
  }

  get open(): Readonly<SavedCalls> | undefined {
    return this.state;
  }

  begin(calls: (Call | InvalidCall)[], maxBytes: number): void {
    this.state = { left: [...calls], maxBytes, results: [], told: [] };
  }

  /** Of the first call that is left. */
  recordResult({ status, kind }: Result): void {
    const { left, results, told } = this.state!;
    const call = left.shift()!;
    results.push({ status, kind });
    if (!('error' in call)) told.push(...(call.settled ?? []));
  }

  end(): void {
    this.state = undefined;
  }
}
