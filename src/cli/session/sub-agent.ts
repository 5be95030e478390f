import type { AgentClient } from '../../client';
import { readStart } from '../../client/history/read';
import { Server } from '../../client/transport/server';

export const isSubAgent = async (client: AgentClient, id: string): Promise<boolean> =>
  (await readStart(new Server(client.temporal), { id })).isSubAgent;
