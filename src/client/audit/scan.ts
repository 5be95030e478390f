/** Finds rows over all runs. The listing says which executions may have some, and only their runs are read. */
import { type Acted, ACTED_KEY, isNamed } from '../../protocol';
import { hasLabels } from '../filter/filter';
import { byTime } from '../filter/page';
import type { Actor } from '../history/walk';
import { closedAt, executions, isSubAgent, summaryOf } from '../listing';
import { inParallel } from '../parallel';
import { tsToDate } from '../transport/sdk-internals';
import { type Description, type Execution, ignoreNotFound, type Server } from '../transport/server';
import { Gaps } from './gaps';
import type { AuditFilter, AuditOptions, AuditRow } from './options';

type Info = Description['info'];

export type Matches = (actor: Actor, tool: string, time: string) => boolean;

/** A row before the scan has said which run it belongs to. */
export type Found<Row> = Omit<Row, 'rootRunId'>;

/** One kind of row. */
export interface Source<Row> {
  /** The list in an execution's memo that names the tools of its rows. */
  tools: keyof Acted;
  /** The matching rows of the run that ends with `last`, and the executions that were read for them. */
  read(server: Server, last: Execution, matches: Matches): Promise<{ rows: Found<Row>[]; executionIds: Set<string> }>;
}

/** A page of rows is given after at most this many more executions than it needs. */
const READ_AT_ONCE = 100;

const oldestFirst = byTime<Pick<AuditRow, 'id' | 'time'>>(({ time }) => time);

export const rowBase = ({ runId, agents, labels }: Actor) => ({ runId, agent: agents.at(-1)!, labels });

/** Newest first. */
export async function* scan<Row extends AuditRow>(
  server: Server,
  taskQueue: string,
  source: Source<Row>,
  options: AuditOptions,
): AsyncGenerator<Row> {
  const gaps = new Gaps(server, taskQueue, options);
  await gaps.checkRetention();
  let count = 0;
  for await (const row of new Scan(server, source, options, gaps).rows()) {
    yield row;
    if (++count === options.limit) break;
  }
  gaps.throwIfUntold();
}

class Scan<Row extends AuditRow> {
  /** By run id: the executions that were read with it. Undefined if the run is gone. */
  private readonly runs = new Map<string, Promise<Set<string> | undefined>>();
  private readonly found = new Set<string>();
  private held: Row[] = [];
  private runsRead = 0;

  constructor(
    private readonly server: Server,
    private readonly source: Source<Row>,
    private readonly options: AuditOptions,
    private readonly gaps: Gaps,
  ) {}

  /** Temporal lists the open executions, and then the latest to close first. None has a row from after its close. */
  async *rows(): AsyncGenerator<Row> {
    const { labels, since } = this.options;
    const unread: Info[] = [];
    for await (const info of executions(this.server, 'all', { labels })) {
      const closed = info.closeTime ? closedAt(info) : Infinity;
      if (since && closed < since.getTime()) break;
      if (await this.mayHaveRows(info)) unread.push(info);
      if (unread.length < READ_AT_ONCE) continue;
      await inParallel(unread.splice(0), (each) => this.read(each));
      yield* this.releaseAfter(closed);
    }
    await inParallel(unread, (each) => this.read(each));
    yield* this.releaseAfter(-Infinity);
  }

  private releaseAfter(time: number): Row[] {
    const due = this.held.filter((row) => Date.parse(row.time) > time);
    this.held = this.held.filter((row) => Date.parse(row.time) <= time);
    return due.sort((a, b) => oldestFirst(b, a));
  }

  private async mayHaveRows(info: Info): Promise<boolean> {
    const { tool, agent, labels, until, after } = this.options;
    const id = info.execution!.workflowId!;
    const started = tsToDate(info.startTime!);
    if ((until && started >= until) || (after && started > new Date(after.time))) return false;
    try {
      // An execution that is open, was terminated, continued as new or is of an older release has no such memo.
      const tools = (await this.server.decode<Acted>(info.memo?.fields?.[ACTED_KEY], id))?.[this.source.tools];
      if (tools && !tools.some((each) => tool === undefined || each === tool)) return false;
      if (agent === undefined && !labels) return true;
      const run = await summaryOf(this.server, info);
      return hasLabels(run.labels, labels) && (agent === undefined || run.agent === agent || 'parentId' in run);
    } catch (error) {
      this.gaps.recordFailure(error, info, labels ? undefined : id);
      return false;
    }
  }

  /** A caller may have undone the calls of its sub-agents, so reading begins at the topmost run. */
  private async read(info: Info): Promise<void> {
    const listed = { id: info.execution!.workflowId!, executionId: info.execution!.runId! };
    let rootRunId = listed.id;
    try {
      rootRunId = await rootOf(this.server, info);
      if (!this.runs.has(rootRunId)) this.runs.set(rootRunId, this.collect({ id: rootRunId }, rootRunId));
      const executionIds = await this.runs.get(rootRunId);
      // This one is no part of the latest run with that id, as when a workflow of the user's has used the id again.
      if (executionIds && !executionIds.has(listed.executionId)) await this.collect(listed, rootRunId);
    } catch (error) {
      this.gaps.recordFailure(error, info, rootRunId);
    }
  }

  private async collect(last: Execution, rootRunId: string): Promise<Set<string> | undefined> {
    const { after, onProgress } = this.options;
    const read = await this.source.read(this.server, last, matcherOf(this.options)).catch(ignoreNotFound);
    for (const row of read?.rows ?? []) {
      const name = `${row.time} ${row.id}`;
      if (this.found.has(name) || (after && oldestFirst(row, after) >= 0)) continue;
      this.found.add(name);
      this.held.push({ ...row, rootRunId } as Row);
    }
    onProgress?.({ runsRead: ++this.runsRead, found: this.found.size });
    return read?.executionIds;
  }
}

const matcherOf =
  (filter: AuditFilter): Matches =>
  ({ agents, labels }, tool, time) =>
    (filter.tool === undefined || tool === filter.tool) &&
    (filter.agent === undefined || agents.some((path) => isNamed(path, filter.agent!))) &&
    hasLabels(labels, filter.labels) &&
    (!filter.since || new Date(time) >= filter.since) &&
    (!filter.until || new Date(time) < filter.until);

/** The id of the topmost run that Temporal still has. */
async function rootOf(server: Server, info: Info): Promise<string> {
  const { workflowId, runId } = info.parentExecution ?? {};
  const hasCaller = await isSubAgent(server, info).catch(ignoreNotFound);
  const caller = hasCaller && (await server.describe({ id: workflowId!, executionId: runId! }).catch(ignoreNotFound));
  return caller ? rootOf(server, caller.info) : info.execution!.workflowId!;
}
