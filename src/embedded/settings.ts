import { execFile } from 'node:child_process';
import path from 'node:path';
import { SEARCH_ATTRIBUTES } from '../protocol/names';
import { EXE, VERSION } from './install';

const dynamicConfig = {
  'frontend.enableServerVersionCheck': false,

  // This closes the HTTP API, since no Host has a space. It has no CSRF check, so even 127.0.0.1 would let any page signal.
  'frontend.httpAllowedHosts': ['no host'],

  // Latency of a step
  'system.enableActivityEagerExecution': true,
  'history.transferProcessorMaxPollRPS': 2_000,
  'history.timerProcessorMaxPollRPS': 2_000,
  'history.visibilityProcessorMaxPollRPS': 2_000,
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,

  // The dev server turns this cache off for attributes that are added later. Ours exist from the start.
  'system.forceSearchAttributesCacheRefreshOnRead': false,

  // At the default of 30 s, a short-lived server never clears finished tasks, and each start goes through them again.
  'history.transferProcessorUpdateAckInterval': '1s',
  'history.timerProcessorUpdateAckInterval': '1s',
  'history.visibilityProcessorUpdateAckInterval': '1s',

  // Without this, a stopped worker's open poll can take a task, which then waits for its timeout.
  'frontend.enableCancelWorkerPollsOnShutdown': true,

  // Runs with a fairness key take turns. Migration keeps the tasks that were queued before it was turned on.
  'matching.enableFairness': true,
  'matching.enableMigration': true,
};

const each = (flag: string, values: string[]) => values.flatMap((value) => [flag, value]);

const { agent, state, labels } = SEARCH_ATTRIBUTES;

const FLAGS = [
  ...each('--log-level', ['info']),
  ...each('--sqlite-pragma', ['journal_mode=WAL']),
  ...each('--search-attribute', [`${agent}=Keyword`, `${state}=Keyword`, `${labels}=KeywordList`]),
  ...each(
    '--dynamic-config-value',
    Object.entries(dynamicConfig).map(([key, value]) => `${key}=${JSON.stringify(value)}`),
  ),
];

/** The dev server allows more listings than production does, and a program must not come to rely on that. */
export const limitListings = (perSecond = 10) =>
  each('--dynamic-config-value', [`frontend.namespaceRPS.visibility=${perSecond}`]);

/** Otherwise a run that ends in the first seconds of a new server would still get the default retention. */
export const SEE_RETENTION_SOON = each('--dynamic-config-value', ['system.namespaceCacheRefreshInterval="250ms"']);

/** The UI of later releases fetches news from another host, and earlier releases refuse the flag that stops it. */
const NO_NEWS = '--ui-disable-news-fetch';

/** The flags that fit Temporal's dev server to agent runs. */
export function settingsFor(executable: string): Promise<string[]> {
  if (path.basename(executable) === `temporal-${VERSION}${EXE}`) return Promise.resolve(FLAGS);
  return new Promise((resolve) => {
    execFile(executable, ['server', 'start-dev', '--help'], { timeout: 10_000, windowsHide: true }, (_, help) =>
      resolve(help.includes(NO_NEWS) ? [...FLAGS, NO_NEWS] : FLAGS),
    );
  });
}
