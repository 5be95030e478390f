/**
 * Loaded once for all runs, in a bundle that holds only Holdfast's workflows. They keep no state in modules, so a run
 * need not load and compile them again.
 */
import './index';

// The SDK takes a stack trace of every promise, which is a third of a workflow's time. Users' code is in none of them.
Error.stackTraceLimit = 0;
