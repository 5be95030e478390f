import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import type { DataConverter } from '@temporalio/common';
import type { WorkerOptions } from '@temporalio/worker';

const { version } = JSON.parse(readFileSync(require.resolve('@temporalio/worker/package.json'), 'utf8')) as {
  version: string;
};
const built = path.join(__dirname, '../../dist');

/** A bundle holds a copy of the SDK, and works only with a worker of that version. */
export const prebuiltBundlePath = path.join(built, `workflow-bundle-${version}.js`);

export const sources = {
  workflowsPath: path.join(built, 'workflows/index.js'),
  bundlerOptions: { preloadModules: [path.join(built, 'workflows/preload.js')] },
};

/** The bundle that ships with Holdfast, where it fits. Otherwise the worker makes one, which takes a few seconds. */
export function workflowCode(converter: DataConverter = {}): Pick<WorkerOptions, 'workflowBundle'> | typeof sources {
  const fits = !converter.payloadConverterPath && !converter.failureConverterPath && existsSync(prebuiltBundlePath);
  return fits ? { workflowBundle: { codePath: prebuiltBundlePath } } : sources;
}
