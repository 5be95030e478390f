const { defineAgent, openai } = require('holdfast');
const { createWorker } = require('holdfast/worker');
const { serve } = require('../test/support/rig');
const { paymentTools } = require('./tools');

serve(async (settings) => {
  const { address, modelUrl, impatient } = settings;
  const payer = {
    instructions: 'Pay the invoices of the account.',
    // So few attempts that any outage uses them up, as would lost workers if they counted.
    model: openai('payer', { baseURL: modelUrl, retry: { attempts: 2, maxDelay: '1s' } }),
    outageTimeout: impatient ? 0 : '1h',
    limits: { modelCalls: 10_000, failures: 1_000 },
    tools: paymentTools(settings),
  };
  const agents = [
    defineAgent({ ...payer, name: 'payer_undo', onFailure: 'undo' }),
    defineAgent({ ...payer, name: 'payer_keep' }),
  ];
  const worker = await createWorker({ agents, address });
  void worker.run().then(() => process.exit(0));
});
