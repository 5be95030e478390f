const { newJob, startContenders } = require('../contenders');
const { atMost, figure, historyOf, timed } = require('../measure');

module.exports = async (stage) => {
  const steps = stage.scaled(200);
  const rows = [];
  const targets = [];
  for (const each of await startContenders(stage, ['holdfast', 'holdfastLocal', 'langchain', 'peer'])) {
    await each.run(newJob(stage.scaled(20), 2_000));
    const job = newJob(steps, 4_000);
    let last;
    let failure;
    stage.model.watch(job.id, (request) => (last = request));
    const ms = await timed(() =>
      each.run(job).catch((error) => {
        // Temporal ends this peer's run when its history passes the limit, which is a result.
        if (each.name !== 'peer' || !/history size/i.test(error.message)) throw error;
        failure = 'terminated';
      }),
    );

    const said = last.messages.filter(({ role }) => role !== 'system' && role !== 'developer');
    if (said.length !== 2 * last.step + 1) throw new Error(`${each.name} did not send its whole conversation.`);
    const conversation = Buffer.byteLength(JSON.stringify(said));
    const stored =
      each.name === 'langchain'
        ? await each.call('storedBytes', job.id)
        : (await historyOf(stage.client, job.id)).bytes;
    rows.push([
      each.title,
      failure ? `${failure} after ${last.step}` : last.step,
      figure(ms / last.step, 1),
      figure(conversation / 1e6, 2),
      figure(stored / 1e6, 2),
      figure(stored / conversation, 2),
    ]);
    if (each.name === 'holdfast') targets.push(atMost('History, × conversation', stored / conversation, 3));
  }
  return {
    title: `One run of ${steps} steps of 4 KB`,
    head: ['Runtime', 'Steps', 'ms a step', 'Conversation, MB', 'Stored, MB', '× conversation'],
    rows,
    targets,
  };
};
