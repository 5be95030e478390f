import { getClient } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { PauseLease } from '../client/pauses/lease';
import { setPause } from '../client/pauses/store';
import { Server } from '../client/transport/server';
import type { PausableCall, PauseAnswer, Pauses, PauseScope } from '../protocol';

/** The pauses of the namespace that the calling activity runs in. One plugin may serve workers of several. */
export class WorkerPauses implements Pauses {
  private readonly leases = new Map<Client, PauseLease>();

  check(call: PausableCall, heldAt?: number, scheduledAt?: number): Promise<PauseAnswer> {
    return this.lease().check(call, heldAt, scheduledAt);
  }

  async pause(scope: PauseScope, who: { reason: string; by: string }): Promise<void> {
    await setPause(this.lease().server, { ...scope, ...who });
  }

  /** Call this when a side effect may follow soon. */
  keepFresh(): void {
    this.lease().keepFresh();
  }

  /** Call this when a worker has stopped. Any other takes a new lease when it needs one. */
  rest(): void {
    for (const lease of this.leases.values()) lease.rest();
    this.leases.clear();
  }

  private lease(): PauseLease {
    const client = getClient();
    if (!this.leases.has(client)) this.leases.set(client, new PauseLease(new Server(client)));
    return this.leases.get(client)!;
  }
}
