import { z } from 'zod';
import { openApiOf } from '../openapi';
import { route, type Route } from '../route';
import * as schemas from '../schemas';
import type { Me } from '../types';
import { approvalRoutes } from './approvals';
import { chatRoutes } from './chat';
import { effectRoutes } from './effects';
import { health } from './health';
import { inboxRoutes } from './inbox';
import { outcomeRoutes } from './outcomes';
import { overviewRoutes } from './overview';
import { pauseRoutes } from './pauses';
import { receiptRoute } from './receipts';
import { runActionRoutes } from './run-actions';
import { runRoutes } from './runs';
import { threadRoutes } from './threads';

const me = route({
  method: 'get',
  path: '/me',
  summary: 'Who is signed in, and what they may do',
  action: null,
  response: schemas.me,
  async handle({ access, settings }): Promise<Me> {
    const { id, labels = {} } = access.user;
    return {
      id,
      labels,
      actions: await access.actionsOn({}),
      agents: settings.agents === 'all' ? [] : settings.agents,
    };
  },
});

const openApi = route({
  method: 'get',
  path: '/openapi.json',
  summary: 'This document',
  action: null,
  response: z.looseObject({ openapi: z.string() }),
  handle: () => openApiOf(routes),
});

export const routes: Route[] = [
  me,
  health,
  ...chatRoutes,
  ...runRoutes,
  ...runActionRoutes,
  ...inboxRoutes,
  ...approvalRoutes,
  receiptRoute,
  ...outcomeRoutes,
  ...overviewRoutes,
  ...pauseRoutes,
  ...effectRoutes,
  ...threadRoutes,
  openApi,
];
