// The in-memory host with its insides in view, for tests that check every note or act at an exact moment.
const { createActivities } = require('../../src/activities');
const { Agents } = require('../../src/activities/agents');
const { fault, Faults } = require('../../src/testing/faults');
const { MemoryHost } = require('../../src/testing/memory-host');
const { sharedState } = require('../../src/testing/shared-state');

/** `after(name, input, output)` is called when an activity has returned. `world.notes` has each note with its run's id. */
function worldOf(agent, { faults: planned = [], decisions = [], after = () => {}, input, pauses, ...rest } = {}) {
  const faults = new Faults(planned.map((each) => fault.parse(each)));
  const real = createActivities(new Agents(faults.inject(agent)), {}, pauses);
  const watched = Object.entries(real).map(([name, activity]) => [
    name,
    async (given, attempt) => {
      const output = await activity(given, attempt);
      if (name === 'holdfast.note') world.notes.push(...output.map((note) => ({ ...note, runId: attempt.runId })));
      await after(name, given, output, attempt);
      return output;
    },
  ]);
  const blank = { answers: [], messages: [], approvals: [], waits: [], skippedMs: 0, notes: [], shared: sharedState() };
  const activities = Object.fromEntries(watched);
  const world = { activities, faults, decisions: [...decisions], ...blank, ...rest };
  return { world, host: new MemoryHost(world, 'run', { agent: agent.name, input: 'Go.', ...input }) };
}

module.exports = { worldOf };
