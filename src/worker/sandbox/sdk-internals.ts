/**
 * Temporal's workflow sandbox on the worker's own thread, which saves eight messages between threads in each step.
 * This file is loaded only for the prebuilt bundle, and so only with the SDK release that built that bundle.
 * `test/worker/sandbox.test.ts` tests it.
 */
import { AsyncLocalStorage } from 'node:async_hooks';
import vm from 'node:vm';
import { ReusableVMWorkflowCreator } from '@temporalio/worker/lib/workflow/reusable-vm';
import type { WorkflowBundleWithSourceMapAndFilename as Bundle } from '@temporalio/worker/lib/workflow/workflow-worker-thread/input';
import { checkSdkHas } from '../../client/transport/sdk-internals';
import { routeRejections } from '../stray-rejections';

// If these were renamed, the SDK would take over the process's rejections and freeze its globals, with no error.
checkSdkHas('@temporalio/worker', {
  unhandledRejectionHandlerHasBeenSet: Reflect.get(ReusableVMWorkflowCreator, 'unhandledRejectionHandlerHasBeenSet'),
  injectGlobals: Reflect.get(ReusableVMWorkflowCreator.prototype, 'injectGlobals'),
  workflowByRunId: ReusableVMWorkflowCreator.workflowByRunId,
});

/** The SDK's `debugMode` also runs on that thread, but it hooks every promise, stack trace and rejection of the process. */
export class Sandbox extends ReusableVMWorkflowCreator {
  constructor(bundle: Bundle, activityNames: Iterable<string>) {
    Object.assign(ReusableVMWorkflowCreator, { unhandledRejectionHandlerHasBeenSet: true });
    super(new vm.Script(bundle.code, { filename: bundle.filename }), bundle, undefined!, new Set(activityNames));
    routeRejections(vm.runInContext('Promise', this.context) as PromiseConstructor, (reason) => this.failTask(reason));
  }

  /** The only globals that the bundle needs. They are subclasses, because the SDK freezes what it is given. */
  protected override injectGlobals(context: vm.Context): void {
    const destructors: (() => void)[] = [];
    Object.assign(context, {
      __temporal_globalSandboxDestructors: destructors,
      TextEncoder: class extends TextEncoder {},
      AsyncLocalStorage: class extends AsyncLocalStorage<unknown> {
        constructor() {
          super();
          destructors.push(() => this.disable());
        }
      },
    });
  }

  /** Fails the task of the workflow that has just run, as the SDK does. Temporal tries it again. */
  private failTask(reason: unknown): void {
    const { info } = this.context.__TEMPORAL_ACTIVATOR__ as { info: { runId: string } };
    const error = new Error(`Unhandled rejection in a workflow: ${String(reason)}`);
    ReusableVMWorkflowCreator.workflowByRunId.get(info.runId)?.setUnhandledRejection(error);
  }
}
